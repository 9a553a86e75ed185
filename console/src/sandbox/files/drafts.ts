// Unsaved edits. They outlast a look at another page, a stop, and the file itself.
import type { Sandbox } from "../../api/types";
import { createStore, useStore } from "../../store";
import type { Place } from "./access";

export interface Draft {
  /** The file, as it was when the first key was typed. */
  base: string;
  typed: string;
}

const drafts = createStore<ReadonlyMap<string, Draft>>(new Map());
addEventListener("beforeunload", (event) => {
  if (drafts.get().size > 0) event.preventDefault();
});

function keyOf({ sandbox, path }: Place): string {
  return sandbox.id + path;
}

export function draftOf(place: Place): Draft | undefined {
  return drafts.get().get(keyOf(place));
}

export function useDraft(place: Place): Draft | undefined {
  return useStore(drafts).get(keyOf(place));
}

export function useDraftPaths({ id }: Sandbox): string[] {
  return [...useStore(drafts).keys()]
    .filter((key) => key.startsWith(id))
    .map((key) => key.slice(id.length));
}

export function setDraft(place: Place, draft?: Draft): void {
  const next = new Map(drafts.get());
  if (draft) next.set(keyOf(place), draft);
  else next.delete(keyOf(place));
  drafts.set(next);
}
