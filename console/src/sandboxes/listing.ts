// Which sandboxes the list shows, and in what order.
import type { Sandbox } from "../api/types";
import type { Route } from "../app/router";
import { isAwake } from "./state";
import type { Sample, Usage } from "./usage";

export const facets = {
  state: (sandbox: Sandbox): string => sandbox.state,
  owner: (sandbox: Sandbox): string => sandbox.owner,
  provider: (sandbox: Sandbox): string => sandbox.provider,
  egress: (sandbox: Sandbox): string => sandbox.egress.mode,
};

export function labelsOf({ labels }: Sandbox): string[] {
  return Object.entries(labels).map(([key, value]) => (value ? `${key}=${value}` : key));
}

/** Each word of `q` must be in its name, image, workspace, agent or a label. */
export function filtered(sandboxes: Sandbox[], query: Route["query"]): Sandbox[] {
  const words = (query.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.entries(facets).filter(([name]) => query[name]);
  return sandboxes.filter((sandbox) => {
    if (chosen.some(([name, valueOf]) => valueOf(sandbox) !== query[name])) return false;
    if (words.length === 0) return true;
    const { name, image, workspace, privateWorkspace, agent } = sandbox;
    const text = [name, image, privateWorkspace ? "" : workspace, agent, ...labelsOf(sandbox)]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

export function latestSample(sandbox: Sandbox, usage: Usage): Sample | undefined {
  return isAwake(sandbox) ? usage.get(sandbox.id)?.at(-1) : undefined;
}

export interface Order {
  by: "name" | "cpu" | "memory" | "created";
  isDescending: boolean;
}

/** As in `sort=-cpu`. */
export function orderFrom(text = "name"): Order {
  const by = text.replace(/^-/, "");
  return {
    by: by === "cpu" || by === "memory" || by === "created" ? by : "name",
    isDescending: text.startsWith("-"),
  };
}

const collator = new Intl.Collator("en", { numeric: true });

export function sorted(
  sandboxes: Sandbox[],
  { by, isDescending }: Order,
  usage?: Usage,
): Sandbox[] {
  const measure = (sandbox: Sandbox): number => {
    if (by === "created") return Date.parse(sandbox.createdAt);
    const sample = usage && latestSample(sandbox, usage);
    return (by === "cpu" ? sample?.cores : sample?.memoryBytes) ?? -1;
  };
  const sign = isDescending ? -1 : 1;
  return sandboxes.toSorted((one, other) => {
    if (by === "name") return sign * collator.compare(one.name, other.name);
    return sign * (measure(one) - measure(other)) || collator.compare(one.name, other.name);
  });
}
