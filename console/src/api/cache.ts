import { QueryClient } from "@tanstack/react-query";

import { currentSession, session } from "./session";

// The event stream says when to try again. A broker on this host needs no network.
export const cache = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always", refetchOnReconnect: false } },
});

let cachedFor = currentSession()?.owner;
session.subscribe(() => {
  if (currentSession()?.owner !== cachedFor) cache.clear();
  cachedFor = currentSession()?.owner;
});

/** For a query that wakes a sandbox, or whose answer never changes. Only its own page repeats it. */
export const onlyWhenAsked = {
  meta: { onlyWhenAsked: true },
  refetchOnWindowFocus: false,
  gcTime: 0,
};

/** Fetches again what is on the page, or the part of it whose keys begin with `topic`. */
export function refresh(topic?: string): Promise<void> {
  return cache.invalidateQueries({
    predicate: (query) =>
      !query.meta?.onlyWhenAsked && (topic === undefined || query.queryKey[0] === topic),
  });
}
