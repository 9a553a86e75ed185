// The terminal's shell is a background command, so it outlives the page, and the broker too.
import { api, body, hasCode } from "../../api/client";
import type { Process, Sandbox } from "../../api/types";
import { createSavedStore } from "../../store";

export type SandboxKey = Pick<Sandbox, "owner" | "name" | "id">;

const mostRemembered = 200;

/** Pairs of a sandbox's id and its shell's, oldest first. */
const shells = createSavedStore<[string, string][]>("shells", []);

function shellOf({ id }: SandboxKey): string | undefined {
  return new Map(shells.get()).get(id);
}

/** This browser's shell in the sandbox, unless there is none or it has ended. */
export async function findShell(sandbox: SandboxKey): Promise<Process | undefined> {
  const id = shellOf(sandbox);
  if (id === undefined) return undefined;
  try {
    const path = { name: sandbox.name, id };
    const shell = await body(
      api(sandbox.owner).GET("/v1/sandboxes/{name}/processes/{id}", { params: { path } }),
    );
    return shell.state === "running" ? shell : undefined;
  } catch (error) {
    if (hasCode(error, "process_not_found")) return undefined;
    throw error;
  }
}

export async function startShell(
  sandbox: SandboxKey,
  terminal: { rows: number; cols: number },
): Promise<Process> {
  // The page may be behind, and a command would wake a sandbox that has been stopped.
  const { state } = await body(
    api(sandbox.owner).GET("/v1/sandboxes/{name}", { params: { path: { name: sandbox.name } } }),
  );
  if (state !== "running") throw new Error(`The sandbox is ${state}.`);
  const request = { params: { path: { name: sandbox.name } }, body: { terminal } };
  const shell = await body(api(sandbox.owner).POST("/v1/sandboxes/{name}/processes", request));
  const others = shells.get().filter(([id]) => id !== sandbox.id);
  shells.set([...others.slice(1 - mostRemembered), [sandbox.id, shell.id]]);
  return shell;
}

export async function endShell(sandbox: SandboxKey): Promise<void> {
  const shell = await findShell(sandbox);
  if (!shell) return;
  await api(sandbox.owner).DELETE("/v1/sandboxes/{name}/processes/{id}", {
    params: { path: { name: sandbox.name, id: shell.id } },
  });
}
