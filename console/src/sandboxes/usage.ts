import { useEffect, useEffectEvent, useState } from "react";

import { api, body } from "../api/client";
import { useViewer } from "../api/session";
import type { Measurement } from "../api/types";
import { repeat } from "../waiting";

export interface Sample {
  atMs: number;
  cpuMs?: number;
  /** In use since the sample before. */
  cores?: number;
  memoryBytes?: number;
}

export type Usage = ReadonlyMap<string, readonly Sample[]>;

export const historyMs = 5 * 60_000;
export const longestGapMs = 10_000;
const intervalMs = 2000;
const mostIdsInQuery = 120;

// The broker keeps no history. This outlasts a page, so a sandbox's graphs begin with the list's.
let histories: Usage = new Map();

function withMeasurements(before: Usage, measurements: Measurement[]): Usage {
  const after = new Map(before);
  let newestMs = 0;
  for (const { id, measuredAt, cpuMs, memoryBytes } of measurements) {
    const atMs = Date.parse(measuredAt);
    const samples = (before.get(id) ?? []).filter((sample) => sample.atMs > atMs - historyMs);
    const last = samples.at(-1);
    const elapsedMs = atMs - (last?.atMs ?? 0);
    if (elapsedMs < 250) continue; // Too short to divide by.
    // The count starts again with each run of the machine.
    const follows =
      cpuMs !== undefined &&
      last?.cpuMs !== undefined &&
      cpuMs >= last.cpuMs &&
      elapsedMs < longestGapMs;
    const cores = follows ? (cpuMs - (last.cpuMs ?? 0)) / elapsedMs : undefined;
    after.set(id, [...samples, { atMs, cpuMs, cores, memoryBytes }]);
    newestMs = atMs;
  }
  for (const [id, samples] of after) {
    if ((samples.at(-1)?.atMs ?? 0) < newestMs - historyMs) after.delete(id);
  }
  return after;
}

/** Measures the sandboxes that have these ids, which must be awake, every two seconds. */
export function useUsage(ids: readonly string[]): Usage {
  const allOwners = useViewer().isOperator;
  const [usage, setUsage] = useState(histories);
  const wanted = useEffectEvent(() => ids);
  useEffect(() => {
    let dueAt = 0;
    let asked = new Set<string>();
    return repeat(async (signal) => {
      const now = wanted();
      const hasNew = now.some((id) => !asked.has(id));
      if (now.length === 0 || (!hasNew && performance.now() < dueAt)) return 250;
      asked = new Set(now);
      const began = performance.now();
      const query = { allOwners, id: now.length > mostIdsInQuery ? undefined : [...now] };
      const reply = await body(api().GET("/v1/usage", { params: { query }, signal })).catch(
        () => undefined,
      );
      setUsage((histories = withMeasurements(histories, reply?.items ?? [])));
      // It takes two samples to know a rate, so the second comes early.
      dueAt = performance.now() + (hasNew ? 0 : intervalMs - 500);
      return Math.max(500, performance.now() - began);
    });
  }, [allOwners]);
  return usage;
}
