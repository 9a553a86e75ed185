import type { ReactNode } from "react";

import type { Sandbox, StopReason } from "../api/types";
import { inWords } from "../text/format";
import { Status, type Tone } from "../ui/text";

const stateTones: Record<Sandbox["state"], Tone> = {
  running: "good",
  starting: "busy",
  stopping: "busy",
  paused: "warning",
  created: "neutral",
  stopped: "neutral",
  failed: "bad",
};

export const stopReasons: Record<StopReason, string> = {
  requested: "on request",
  idle: "was idle",
  lifetime: "timed out",
  heartbeat: "did not answer",
  machine_lost: "machine lost",
  failed_start: "did not start",
  snapshot: "for a snapshot",
  evicted: "evicted",
};

export function isAwake({ state }: Sandbox): boolean {
  return state === "running" || state === "paused";
}

export function SandboxState({ sandbox: { state, lastStop } }: { sandbox: Sandbox }): ReactNode {
  const why = lastStop && `${stopReasons[lastStop.reason]}${lastStop.saved ? "" : ", unsaved"}`;
  return (
    <span title={lastStop && `${inWords(why ?? "")}, at ${new Date(lastStop.at).toLocaleString()}`}>
      <Status tone={stateTones[state]}>{inWords(state)}</Status>
      {lastStop && <span className={lastStop.saved ? "muted" : "warning-text"}> · {why}</span>}
    </span>
  );
}
