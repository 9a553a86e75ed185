import type { ReactNode } from "react";

import { useMembers } from "../api/queries";
import { operator, useViewer } from "../api/session";
import { setQuery, useRoute } from "./router";

/** Whose things the page is about. Only the operator can choose. */
export function useOwner(): string {
  const viewer = useViewer();
  const { query } = useRoute();
  return (viewer.isOperator ? query.owner : undefined) ?? viewer.name;
}

export function OwnerOptions(): ReactNode {
  const members = useMembers().data?.filter(({ revoked }) => !revoked) ?? [];
  return [operator, ...members.map(({ name }) => name)].map((name) => (
    <option key={name}>{name}</option>
  ));
}

export function OwnerSelect(): ReactNode {
  const owner = useOwner();
  if (!useMembers().data?.length) return null;
  return (
    <label className="inline-field">
      Owner
      <select value={owner} onChange={(event) => setQuery({ owner: event.target.value })}>
        <OwnerOptions />
      </select>
    </label>
  );
}
