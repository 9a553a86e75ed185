import { FolderGit2, SearchX } from "lucide-react";
import type { ReactNode } from "react";

import { useWorkspaces } from "../api/queries";
import type { Workspace } from "../api/types";
import { OwnerSelect, useOwner } from "../app/owner";
import { sandboxHref, setQuery, useRoute, workspaceHref } from "../app/router";
import { formatBytes } from "../text/format";
import { SearchBox } from "../ui/form";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { MutedTime, None } from "../ui/text";
import { Reviews } from "./Reviews";

// The other kinds are a sandbox's messages, attachments and scratch files.
const kinds: Partial<Record<Workspace["kind"], string>> = {
  named: "Named",
  memory: "Agent's memory",
  skills: "Agent's skills",
  sandbox: "Private",
};

const columns: Column<Workspace>[] = [
  {
    title: "Name",
    cell: ({ owner, name }) => (
      <span className="named">
        <a href={workspaceHref(owner, name)}>{name}</a>
      </span>
    ),
  },
  {
    title: "Kind",
    width: 9,
    cell: ({ kind }) => <span className="muted">{kinds[kind]}</span>,
  },
  {
    title: "Writer",
    width: 11,
    isLabelled: true,
    cell: ({ owner, writer }) =>
      writer ? <a href={sandboxHref(owner, writer)}>{writer}</a> : <None />,
  },
  { title: "Version", width: 5, align: "end", cell: ({ version }) => version || <None /> },
  {
    title: "Files",
    width: 6,
    align: "end",
    cell: ({ files }) => files.toLocaleString("en"),
  },
  { title: "Size", width: 6, align: "end", cell: ({ sizeBytes }) => formatBytes(sizeBytes) },
  {
    title: "Updated",
    width: 8,
    align: "end",
    cell: ({ updatedAt }) => <MutedTime at={updatedAt} />,
  },
];

/** Every agent has two folders, whether or not it uses them. */
function isWorthListing({ kind, version }: Workspace): boolean {
  return version > 0 || (kind !== "memory" && kind !== "skills");
}

function WorkspaceList({ workspaces }: { workspaces: Workspace[] }): ReactNode {
  const { q = "", kind = "" } = useRoute().query;
  const all = Object.keys(kinds).flatMap((each) =>
    workspaces.filter((workspace) => workspace.kind === each && isWorthListing(workspace)),
  );
  const rows = all.filter(
    (each) =>
      each.name.toLowerCase().includes(q.trim().toLowerCase()) && (!kind || each.kind === kind),
  );
  if (all.length === 0) {
    return (
      <Empty icon={FolderGit2} title="No workspaces yet">
        Each sandbox saves its files in one. To begin from a folder of yours, run{" "}
        <code>berth workspace import app .</code>
      </Empty>
    );
  }
  return (
    <>
      <div className="toolbar">
        <SearchBox label="Filter by name" value={q} onChange={(text) => setQuery({ q: text })} />
        <select
          className={kind ? "facet chosen" : "facet"}
          aria-label="Kind"
          value={kind}
          onChange={(event) => setQuery({ kind: event.target.value })}
        >
          <option value="">Any kind</option>
          {Object.entries(kinds).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      </div>
      {rows.length ? (
        <Table label="Workspaces" rows={rows} columns={columns} keyOf={({ name }) => name} />
      ) : (
        <Empty icon={SearchX} title="No workspace matches" />
      )}
    </>
  );
}

export function WorkspacesPage(): ReactNode {
  const owner = useOwner();
  return (
    <Page
      title="Workspaces"
      about="The files that outlast a machine, with every saved version."
      actions={<OwnerSelect />}
    >
      <Reviews owner={owner} />
      <Loaded query={useWorkspaces(owner)}>
        {(workspaces) => <WorkspaceList workspaces={workspaces} />}
      </Loaded>
    </Page>
  );
}
