// Pages are told apart by the URL's fragment, so the broker serves one file under any prefix.
import { createStore, useStore } from "../store";
import { type Query, percentDecode, percentEncode, queryString } from "../text/bytes";

export interface Route {
  path: string[];
  query: Record<string, string | undefined>;
}

function currentRoute(): Route {
  const [path = "", query = ""] = location.hash.slice(1).split("?");
  const pairs = query.split("&").map((pair) => /^(\w+)=(.*)/.exec(pair));
  return {
    path: path.split("/").filter(Boolean).map(percentDecode),
    query: Object.fromEntries(
      pairs.flatMap((pair) => (pair ? [[pair[1] ?? "", percentDecode(pair[2] ?? "")]] : [])),
    ),
  };
}

const route = createStore(currentRoute());
const positions = new Map<string, number>();
history.scrollRestoration = "manual";

/** Shows the page that the URL now names, scrolled as it was left. */
function arrive(from: string): void {
  positions.set(from, scrollY);
  route.set(currentRoute());
  const [url, top, deadline] = [
    location.href,
    positions.get(location.href) ?? 0,
    Date.now() + 1000,
  ];
  const scrollBack = (): void => {
    if (location.href !== url) return;
    scrollTo(0, top);
    if (scrollY < top - 1 && Date.now() < deadline) requestAnimationFrame(scrollBack); // Its rows may be loading.
  };
  requestAnimationFrame(scrollBack);
}
addEventListener("hashchange", ({ oldURL }) => arrive(oldURL));

export function useRoute(): Route {
  return useStore(route);
}

export function href(path: readonly string[], query: Query = {}): string {
  const pairs = queryString(query);
  return `#/${path.map(percentEncode).join("/")}${pairs && `?${pairs}`}`;
}

export function navigate(to: string, how: "push" | "replace" = "push"): void {
  const from = location.href;
  if (how === "push") {
    history.pushState(null, "", to);
    arrive(from);
  } else {
    history.replaceState(null, "", to);
    route.set(currentRoute());
  }
}

/** Changes part of this page's query, with no new entry in the history. "" removes a value. */
export function setQuery(changes: Route["query"]): void {
  const { path, query } = route.get();
  const kept = Object.entries({ ...query, ...changes }).filter(([, value]) => value);
  navigate(href(path, Object.fromEntries(kept)), "replace");
}

export function sandboxHref(owner: string, name: string, tab?: string, query?: Query): string {
  return href(["sandboxes", owner, name, ...(tab ? [tab] : [])], query);
}

export function workspaceHref(owner: string, name: string, query?: Query): string {
  return href(["workspaces", owner, name], query);
}
