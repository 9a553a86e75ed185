/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", wake);
  });
}

/**
 * Calls `step` again and again while the tab is in view. It returns how long to wait before the
 * next call, or null to end. The result ends it too, as an effect's cleanup.
 */
export function repeat(step: (signal: AbortSignal) => Promise<number | null>): () => void {
  const control = new AbortController();
  void (async () => {
    while (!control.signal.aborted) {
      const ms = document.hidden ? 500 : await step(control.signal);
      if (ms === null) return;
      await sleep(ms, control.signal);
    }
  })();
  return () => control.abort();
}

/** Does `job` for each item, a few at a time. Returns those for which it failed. */
export async function forEachOf<Item>(
  items: readonly Item[],
  job: (item: Item) => Promise<unknown>,
): Promise<{ item: Item; error: unknown }[]> {
  const atOnce = 4; // A browser has six connections to a host, and the page needs some.
  const failures: { item: Item; error: unknown }[] = [];
  const queue = items.values();
  const work = async (): Promise<void> => {
    for (const item of queue)
      await job(item).catch((error: unknown) => failures.push({ item, error }));
  };
  await Promise.all(Array.from({ length: atOnce }, work));
  return failures;
}
