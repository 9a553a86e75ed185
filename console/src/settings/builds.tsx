import { useQuery } from "@tanstack/react-query";
import { Hammer, CircleStop } from "lucide-react";
import type { ReactNode } from "react";

import { api, body, everyItem } from "../api/client";
import type { Build } from "../api/types";
import { formatDuration, inWords } from "../text/format";
import { Button } from "../ui/Button";
import { Dialog, showDialog } from "../ui/Dialog";
import { LiveLog, type LogPiece } from "../ui/Log";
import { Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { Facts, MutedTime, None, Status, type Tone } from "../ui/text";

const tones: Record<Build["state"], Tone> = {
  queued: "neutral",
  building: "busy",
  ready: "good",
  failed: "bad",
  superseded: "neutral",
};

export function isUnderWay({ state }: Build): boolean {
  return state === "queued" || state === "building";
}

export function BuildState({ build: { state, phase } }: { build: Build }): ReactNode {
  return (
    <span>
      <Status tone={tones[state]}>{inWords(state)}</Status>
      {phase && (state === "building" || state === "failed") && (
        <span className="muted"> · {phase}</span>
      )}
    </span>
  );
}

export function Fingerprint({ of }: { of?: string | null }): ReactNode {
  return of ? (
    <span className="mono muted" title={of}>
      {of.slice(0, 12)}
    </span>
  ) : (
    <None />
  );
}

function subjectOf({ agent, image, id }: Build): string {
  return agent ?? image ?? id;
}

function durationOf({ startedAt, finishedAt }: Build): string | undefined {
  return startedAt && finishedAt && formatDuration(Date.parse(finishedAt) - Date.parse(startedAt));
}

function BuildDialog({ owner, opened }: { owner: string; opened: Build }): ReactNode {
  const path = { id: opened.id };
  const build = useQuery({
    queryKey: ["builds", owner, "one", opened.id],
    queryFn: () => body(api(owner).GET("/v1/builds/{id}", { params: { path } })),
    initialData: opened,
    refetchInterval: ({ state: { data } }) => data !== undefined && isUnderWay(data) && 1000, // For its phase.
  }).data;
  const read = async (offset: number, signal: AbortSignal): Promise<LogPiece> => {
    const { text, nextOffset, ended } = await body(
      api(owner).GET("/v1/builds/{id}/log", { params: { path, query: { offset } }, signal }),
    );
    return { text, nextOffset, hasEnded: ended };
  };
  return (
    <Dialog title={`${inWords(build.kind)}: ${subjectOf(build)}`} isWide>
      <Facts
        of={{
          Status: <BuildState build={build} />,
          Provider: build.provider,
          Fingerprint: <span className="mono">{build.fingerprint}</span>,
          Commits: build.commits?.length && <span className="mono">{build.commits.join(" ")}</span>,
          Took: durationOf(build),
        }}
      />
      {build.error && <Notice tone="bad">{build.error}</Notice>}
      {build.needsContext && (
        <Notice>It is waiting for its files, from the command that asked for it.</Notice>
      )}
      <LiveLog label="Build log" read={read} />
      {isUnderWay(build) && (
        <div className="row">
          <Button
            icon={CircleStop}
            action={() => api(owner).POST("/v1/builds/{id}/cancel", { params: { path } })}
          >
            Cancel the build
          </Button>
        </div>
      )}
    </Dialog>
  );
}

export function showBuild(owner: string, build: Build): void {
  showDialog(<BuildDialog owner={owner} opened={build} />);
}

export function Builds({
  owner,
  kinds,
  whileEmpty,
}: {
  owner: string;
  kinds: Build["kind"][];
  whileEmpty: ReactNode;
}): ReactNode {
  const builds = useQuery({
    queryKey: ["builds", owner],
    queryFn: () =>
      everyItem((cursor) => api(owner).GET("/v1/builds", { params: { query: { cursor } } })),
    select: (all) => all.filter(({ kind }) => kinds.includes(kind)),
    refetchInterval: ({ state }) => state.data?.some(isUnderWay) === true && 2000,
  });
  const columns: Column<Build>[] = [
    {
      title: "For",
      cell: (build) => (
        <span className="named">
          <button className="link" title="Show its log" onClick={() => showBuild(owner, build)}>
            {subjectOf(build)}
          </button>
        </span>
      ),
    },
    {
      title: "Kind",
      width: 7.5,
      cell: ({ kind }) => <span className="muted">{inWords(kind)}</span>,
    },
    { title: "Status", width: 10.5, cell: (build) => <BuildState build={build} /> },
    {
      title: "Fingerprint",
      width: 8,
      cell: ({ fingerprint }) => <Fingerprint of={fingerprint} />,
    },
    { title: "Provider", width: 7.5, isMinor: true, cell: ({ provider }) => provider },
    {
      title: "Took",
      width: 6.5,
      align: "end",
      cell: (build) => durationOf(build) ?? <None />,
    },
    {
      title: "Asked",
      width: 7.5,
      align: "end",
      cell: ({ createdAt }) => <MutedTime at={createdAt} />,
    },
  ];
  return (
    <Section title="Builds">
      <Loaded query={builds}>
        {(rows) =>
          rows.length ? (
            <Table label="Builds" rows={rows} columns={columns} keyOf={({ id }) => id} />
          ) : (
            <Empty icon={Hammer} title="No builds yet">
              {whileEmpty}
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}
