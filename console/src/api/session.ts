import { createSavedStore, useStore } from "../store";

export const operator = "operator";

/** The half of a session that scripts may know. The other is its HttpOnly cookie. */
export interface Session {
  owner: string;
  csrfToken: string;
}

/** "ended" is one that the broker no longer accepts. */
export const session = createSavedStore<Session | "ended" | null>("session", null);

export function currentSession(): Session | undefined {
  const value = session.get();
  return value === "ended" ? undefined : (value ?? undefined);
}

export interface Viewer {
  name: string;
  isOperator: boolean;
}

export function useViewer(): Viewer {
  useStore(session);
  const name = currentSession()?.owner ?? "";
  return { name, isOperator: name === operator };
}
