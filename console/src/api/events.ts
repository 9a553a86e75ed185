import { useEffect, useState } from "react";

import { sleep } from "../waiting";
import { refresh } from "./cache";
import { linkTo } from "./client";
import type { BrokerEvent } from "./types";

const topicsBySubject: Record<string, string[] | undefined> = {
  sandbox: ["sandboxes", "workspaces", "members"],
  egress: ["sandboxes"],
  hook: ["sandboxes"],
  snapshot: ["workspaces"],
  workspace: ["workspaces", "agents"],
  agent: ["agents"],
  build: ["builds", "agents"],
};

const outdated = new Set<string>();
const refreshing = new Set<string>();

/** However fast events come, a topic has one fetch under way, and rests for as long as that took. */
async function refreshSoon(topic: string): Promise<void> {
  outdated.add(topic);
  if (refreshing.has(topic)) return;
  refreshing.add(topic);
  while (outdated.delete(topic)) {
    const began = performance.now();
    await refresh(topic);
    await sleep(Math.min(2000, 200 + performance.now() - began));
  }
  refreshing.delete(topic);
}

function hear(message: MessageEvent<string>): void {
  const { type } = JSON.parse(message.data) as BrokerEvent;
  if (type === "gap") void refresh();
  for (const topic of topicsBySubject[type.split(".")[0] ?? ""] ?? []) void refreshSoon(topic);
}

/** Keeps what is on the page up to date. Returns whether the broker is within reach. */
export function useEvents(allOwners: boolean): boolean {
  const [isConnected, setConnected] = useState(true);
  useEffect(() => {
    let source: EventSource | undefined;
    let retry: number | undefined;
    const close = (): void => {
      source?.close();
      clearTimeout(retry);
    };
    // A tab that is out of view lets go, since all tabs share the browser's six connections.
    const connect = (): void => {
      close();
      if (document.hidden) return;
      source = new EventSource(linkTo(undefined, "/v1/events", {}, { allOwners }));
      source.onmessage = hear;
      source.onopen = () => {
        setConnected(true);
        void refresh();
      };
      source.onerror = () => {
        close();
        setConnected(false);
        void refresh("status"); // Which finds out if the session has ended.
        retry = window.setTimeout(connect, 1000);
      };
    };
    connect();
    document.addEventListener("visibilitychange", connect);
    return () => {
      document.removeEventListener("visibilitychange", connect);
      close();
    };
  }, [allOwners]);
  return isConnected;
}
