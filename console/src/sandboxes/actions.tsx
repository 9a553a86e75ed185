import { GitFork, Pause, Play, CircleStop, Trash2 } from "lucide-react";

import { api, body } from "../api/client";
import type { Provider, Sandbox } from "../api/types";
import { perform } from "../ui/Button";
import { showDialog } from "../ui/Dialog";
import type { MenuItem } from "../ui/Menu";
import { toastNotes } from "../ui/Toasts";
import { DestroyDialog } from "./DestroyDialog";
import { ForkDialog } from "./ForkDialog";
import { isAwake } from "./state";

export async function start({ owner, name }: Sandbox): Promise<void> {
  const { wake } = await body(
    api(owner).POST("/v1/sandboxes/{name}/start", { params: { path: { name } } }),
  );
  toastNotes(name, wake?.notes);
}

async function pause({ owner, name }: Sandbox): Promise<void> {
  await api(owner).POST("/v1/sandboxes/{name}/pause", { params: { path: { name } } });
}

export async function stop({ owner, name }: Sandbox): Promise<void> {
  const { commit } = await body(
    api(owner).POST("/v1/sandboxes/{name}/stop", { params: { path: { name } } }),
  );
  if (commit?.error)
    throw new Error(
      `${name} has stopped and keeps its files, but they are in no version: ${commit.error.detail}`,
    );
  toastNotes(name, commit?.notes);
}

/** A stop also saves a sandbox whose machine was lost, and gives up its workspace. */
export function canStop(sandbox: Sandbox): boolean {
  return isAwake(sandbox) || sandbox.state === "starting" || sandbox.lastStop?.saved === false;
}

export interface Change {
  text: string;
  icon: MenuItem["icon"];
  run: () => Promise<void>;
}

/** The changes of state that make sense now. */
export function changesFor(sandbox: Sandbox, can?: Provider["capabilities"]): Change[] {
  const { state } = sandbox;
  const canStart = state !== "running" && state !== "starting";
  return [
    canStart && {
      text: state === "paused" ? "Resume" : "Start",
      icon: Play,
      run: () => start(sandbox),
    },
    state === "running" &&
      can?.pause === true && { text: "Pause", icon: Pause, run: () => pause(sandbox) },
    canStop(sandbox) && { text: "Stop", icon: CircleStop, run: () => stop(sandbox) },
  ].filter((change) => change !== false);
}

export function asMenuItem({ text, icon, run }: Change): MenuItem {
  return { text, icon, choose: () => void perform(run) };
}

export function dialogsFor(
  sandbox: Sandbox,
  can?: Provider["capabilities"],
  onDestroyed?: () => void,
): MenuItem[] {
  const fork = {
    text: "Fork…",
    icon: GitFork,
    choose: () => showDialog(<ForkDialog sandbox={sandbox} />),
  };
  const destroy = {
    text: "Destroy…",
    icon: Trash2,
    isDangerous: true,
    choose: () => showDialog(<DestroyDialog sandboxes={[sandbox]} onDestroyed={onDestroyed} />),
  };
  return can?.snapshots ? [fork, destroy] : [destroy];
}
