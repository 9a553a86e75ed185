import { useQuery } from "@tanstack/react-query";
import { Download, History, SearchX, Undo2 } from "lucide-react";
import { type ReactNode, useState } from "react";

import { api, body, everyItem, linkTo } from "../api/client";
import { useViewer } from "../api/session";
import type { Version, Workspace } from "../api/types";
import { href, navigate, sandboxHref, setQuery, useRoute, workspaceHref } from "../app/router";
import { counted, formatBytes } from "../text/format";
import { Button } from "../ui/Button";
import { Dialog, showDialog } from "../ui/Dialog";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { Tag, Time } from "../ui/text";
import { toast } from "../ui/Toasts";
import { Diff } from "./Diff";

const listedAtOnce = 100;

const causes: Record<Version["cause"], string> = {
  checkpoint: "Checkpoint",
  timer: "Timed save",
  stop: "Saved at a stop",
  snapshot: "Snapshot",
  run: "End of a run",
  removal: "Saved at removal",
  update: "Saved before an update",
  import: "Import",
  rollback: "Rollback",
  fork: "Fork",
  review: "Review",
  message: "Message",
  attachment: "Attachment",
};

function askToRollBack({ owner, name, writer }: Workspace, version: number): void {
  const run = async (): Promise<void> => {
    const request = {
      params: { path: { workspace: name } },
      body: { version, force: writer !== undefined },
    };
    const head = await body(api(owner).POST("/v1/workspaces/{workspace}/rollback", request));
    toast(`Version ${head.version} has the files of version ${version}.`);
    navigate(workspaceHref(owner, name, { to: head.version }));
  };
  showDialog(
    <Dialog title={`Roll back to version ${version}?`} submit={{ label: "Roll back", run }}>
      <p>
        This makes a new version with those files. The later versions are kept, so you can return to
        them.
      </p>
      {writer !== undefined && (
        <Notice tone="warning">
          {`${writer} is writing to this workspace. Its files change before its next command, and what it had not saved becomes a side version.`}
        </Notice>
      )}
    </Dialog>,
  );
}

function Timeline({
  workspace,
  versions,
  chosen,
}: {
  workspace: Workspace;
  versions: Version[];
  chosen: number;
}): ReactNode {
  const [count, setCount] = useState(
    listedAtOnce +
      Math.max(
        0,
        versions.findIndex(({ version }) => version === chosen),
      ),
  );
  return (
    <nav className="timeline" aria-label="Versions">
      {versions.slice(0, count).map(({ version, side, cause, sandbox, createdAt }) => (
        <a
          key={version}
          href={workspaceHref(workspace.owner, workspace.name, { to: version })}
          aria-current={version === chosen ? "page" : undefined}
        >
          <span className="row">
            <strong>Version {version}</strong>
            {version === workspace.version && <Tag>head</Tag>}
            {side && <Tag>side</Tag>}
            <span className="muted small end">
              <Time at={createdAt} />
            </span>
          </span>
          <span className="muted small clipped">
            {causes[cause]}
            {sandbox && ` · ${sandbox}`}
          </span>
        </a>
      ))}
      {versions.length > count && (
        <Button look="quiet" onClick={() => setCount(count + listedAtOnce)}>
          Show older versions
        </Button>
      )}
    </nav>
  );
}

function VersionView({
  workspace,
  versions,
  chosen,
}: {
  workspace: Workspace;
  versions: Version[];
  chosen: Version;
}): ReactNode {
  const { owner, name } = workspace;
  const others = versions
    .map(({ version }) => version)
    .filter((version) => version !== chosen.version);
  // Retention may have dropped its parent.
  const usual = others.find((version) => version <= chosen.parent) ?? 0;
  const query = { from: Number(useRoute().query.from ?? usual), to: chosen.version };
  const path = { workspace: name };
  return (
    <section className="stack" aria-label={`Version ${chosen.version}`}>
      <div className="toolbar">
        <h2>Version {chosen.version}</h2>
        <label className="inline-field">
          compared with
          <select
            value={query.from}
            onChange={(event) => setQuery({ to: String(chosen.version), from: event.target.value })}
          >
            {others.map((version) => (
              <option key={version} value={version}>
                version {version}
              </option>
            ))}
            <option value={0}>nothing</option>
          </select>
        </label>
        <div className="row end">
          <a
            className="button"
            href={linkTo(owner, "/v1/workspaces/{workspace}/archive", path, {
              version: chosen.version,
            })}
            download={`${name}-${chosen.version}.tar`}
          >
            <Download />
            Download
          </a>
          {chosen.version !== workspace.version && (
            <Button icon={Undo2} onClick={() => askToRollBack(workspace, chosen.version)}>
              Roll back to this…
            </Button>
          )}
        </div>
      </div>
      {chosen.side && (
        <Notice>
          A side version holds changes that never became the head. Roll back to it to adopt them.
        </Notice>
      )}
      {chosen.note && <Notice>{`${causes[chosen.cause]} ${chosen.note}`}</Notice>}
      <Diff
        link={linkTo(owner, "/v1/workspaces/{workspace}/patch", path, query)}
        fetch={(signal) =>
          api(owner).GET("/v1/workspaces/{workspace}/patch", {
            params: { path, query },
            signal,
            parseAs: "stream",
          })
        }
      />
    </section>
  );
}

function Versions({
  workspace,
  versions,
}: {
  workspace: Workspace;
  versions: Version[];
}): ReactNode {
  const number = Number(useRoute().query.to ?? workspace.version);
  const chosen = versions.find(({ version }) => version === number);
  if (versions.length === 0) {
    return (
      <Empty icon={History} title="Nothing is saved yet">
        A version is made when its sandbox stops or takes a checkpoint, and on a timer while it
        runs.
      </Empty>
    );
  }
  return (
    <div className="split">
      <Timeline workspace={workspace} versions={versions} chosen={number} />
      {chosen ? (
        <VersionView workspace={workspace} versions={versions} chosen={chosen} />
      ) : (
        <Empty icon={SearchX} title="There is no such version" />
      )}
    </div>
  );
}

export function WorkspacePage({ owner, name }: { owner: string; name: string }): ReactNode {
  const viewer = useViewer();
  const query = useQuery({
    queryKey: ["workspaces", owner, name],
    queryFn: async () => {
      const path = { workspace: name };
      const workspace = await body(
        api(owner).GET("/v1/workspaces/{workspace}", { params: { path } }),
      );
      const versions = await everyItem((cursor) =>
        api(owner).GET("/v1/workspaces/{workspace}/versions", {
          params: { path, query: { cursor } },
        }),
      );
      return { workspace, versions };
    },
    gcTime: 0,
  });
  const workspace = query.data?.workspace;
  const about = workspace && (
    <>
      {counted(workspace.files, "file")}, {formatBytes(workspace.sizeBytes)}
      {owner !== viewer.name && ` · owned by ${owner}`}
      {workspace.writer && (
        <>
          {" "}
          · written by <a href={sandboxHref(owner, workspace.writer)}>{workspace.writer}</a>
        </>
      )}
    </>
  );
  const parent = {
    href: href(["workspaces"], owner === viewer.name ? {} : { owner }),
    text: "Workspaces",
  };
  return (
    <Page title={name} parent={parent} about={about}>
      <Loaded query={query}>{(loaded) => <Versions {...loaded} />}</Loaded>
    </Page>
  );
}
