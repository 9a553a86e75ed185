import { useQuery } from "@tanstack/react-query";
import { Play, CircleStop, SquareTerminal } from "lucide-react";
import { type ReactNode, useState } from "react";

import { api, body, everyItem } from "../api/client";
import type { Outcome, Process, RecentCommand, Sandbox } from "../api/types";
import { sandboxHref } from "../app/router";
import { isAwake } from "../sandboxes/state";
import { formatDuration, inWords } from "../text/format";
import { visible, visibleLines } from "../text/visible";
import { Button } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { textOf, useSubmit, verbatim } from "../ui/form";
import { LiveLog, Log, type LogPiece } from "../ui/Log";
import { Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { Status, Tag, Time } from "../ui/text";

/** The sandbox knows one while it runs or is in the background, and the broker one that was awaited. */
interface Command {
  process?: Process;
  recent?: RecentCommand;
  known: Process | RecentCommand;
}

async function listCommands(sandbox: Sandbox): Promise<Command[]> {
  const client = api(sandbox.owner);
  const path = { name: sandbox.name };
  const [processes, { items }] = await Promise.all([
    isAwake(sandbox)
      ? everyItem((cursor) =>
          client.GET("/v1/sandboxes/{name}/processes", { params: { path, query: { cursor } } }),
        )
      : [],
    body(client.GET("/v1/sandboxes/{name}/commands", { params: { path } })),
  ]);
  const commands = new Map<string, Command>(
    processes.map((process) => [process.id, { process, known: process }]),
  );
  for (const recent of items)
    commands.set(recent.id, { ...commands.get(recent.id), recent, known: recent });
  const startOf = ({ known }: Command): number => Date.parse(known.startedAt);
  return [...commands.values()].sort((one, other) => startOf(one) - startOf(other)).reverse();
}

function Ending({ outcome }: { outcome: Outcome }): ReactNode {
  const { reason, exitCode, signal } = outcome;
  if (reason === "exited") return <Status tone={exitCode ? "bad" : "good"}>Exit {exitCode}</Status>;
  return (
    <Status tone={reason === "cancelled" ? "neutral" : "bad"}>
      {reason === "signalled" ? signal : inWords(reason)}
    </Status>
  );
}

function CommandRow({
  sandbox,
  command,
  startsOpen,
}: {
  sandbox: Sandbox;
  command: Command;
  startsOpen: boolean;
}): ReactNode {
  const { process, recent, known } = command;
  const { owner, name } = sandbox;
  const path = { name, id: known.id };
  const outcome = known.outcome ?? process?.outcome;
  const hasProcesses = process !== undefined && process.state !== "ended";
  const read = async (offset: number, signal: AbortSignal): Promise<LogPiece> => {
    const params = { path, query: { offset } };
    const piece = await body(
      api(owner).GET("/v1/sandboxes/{name}/processes/{id}/output", { params, signal }),
    );
    const text = piece.chunks.map((chunk) => chunk.text).join("");
    return {
      text,
      nextOffset: piece.nextOffset,
      hasEnded: Boolean(piece.outcome),
      followsGap: piece.missedBytes > 0,
    };
  };
  const unfinished =
    hasProcesses || recent?.awaited ? (
      <Status tone="busy">Running</Status>
    ) : (
      <Status tone="neutral">No result</Status>
    );
  const summary = (
    <>
      <span className="outcome">{outcome ? <Ending outcome={outcome} /> : unfinished}</span>
      <span className="mono clipped grow">{visible(known.command)}</span>
      {process?.terminal && <Tag>terminal</Tag>}
      {process?.state === "lingering" && <Tag>left processes</Tag>}
      <span className="muted roomy">{outcome && formatDuration(outcome.durationMs)}</span>
      <span className="muted when">
        <Time at={known.startedAt} />
      </span>
    </>
  );
  const denied = outcome?.egressDenied?.map(({ host }) => visible(host)) ?? [];
  return (
    <Fold summary={summary} startsOpen={startsOpen}>
      {(known.command.length > 40 || known.command.includes("\n")) && (
        <pre className="script">{visibleLines(known.command)}</pre>
      )}
      {recent && (recent.awaited || recent.outcome || !process) ? (
        <Log label="Output" text={recent.output} isCut={recent.outputTruncated} />
      ) : (
        <LiveLog label="Output" read={read} />
      )}
      {denied.length > 0 && (
        <Notice tone="warning">
          It could not reach {denied.join(", ")}.{" "}
          <a href={sandboxHref(owner, name, "egress")}>See the egress log</a>
        </Notice>
      )}
      {hasProcesses && (
        <Button
          icon={CircleStop}
          action={() =>
            api(owner).DELETE("/v1/sandboxes/{name}/processes/{id}", { params: { path } })
          }
        >
          End it
        </Button>
      )}
    </Fold>
  );
}

function Hooks({ sandbox: { owner, name } }: { sandbox: Sandbox }): ReactNode {
  const steps = useQuery({
    queryKey: ["sandboxes", owner, name, "hooks"],
    queryFn: async () =>
      (await body(api(owner).GET("/v1/sandboxes/{name}/hooks", { params: { path: { name } } })))
        .steps,
  }).data;
  if (!steps?.length) return null;
  return (
    <Section title="Hooks of the last boot">
      <div className="folds">
        {steps.map(({ phase, repository, failure, durationMs, log }, index) => (
          <Fold
            key={index}
            summary={
              <>
                <span className="outcome">
                  <Status tone={failure ? "bad" : "good"}>{failure ? "Failed" : "Done"}</Status>
                </span>
                <span className="mono clipped grow">
                  {phase} {visible(repository)}
                </span>
                <span className="muted">{formatDuration(durationMs)}</span>
              </>
            }
          >
            {failure && <Notice tone="warning">{failure}</Notice>}
            <Log label="Output" text={log} />
          </Fold>
        ))}
      </div>
    </Section>
  );
}

export function Commands({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const { owner, name } = sandbox;
  const commands = useQuery({
    queryKey: ["commands", sandbox.id],
    queryFn: () => listCommands(sandbox),
    refetchInterval: 1500,
  });
  const [ownId, setOwnId] = useState<string>();
  // In the background, so that it does not depend on this page.
  const { onSubmit, isBusy, failure } = useSubmit(async (form, element) => {
    const request = { params: { path: { name } }, body: { command: textOf(form, "command") } };
    setOwnId((await body(api(owner).POST("/v1/sandboxes/{name}/processes", request))).id);
    element.reset();
  });
  return (
    <>
      <form className="toolbar" onSubmit={onSubmit}>
        <input
          name="command"
          className="mono grow"
          aria-label="Command"
          placeholder="Run a command"
          required
          {...verbatim}
        />
        <Button type="submit" icon={Play} isBusy={isBusy}>
          Run
        </Button>
      </form>
      {failure}
      <Loaded query={commands}>
        {(all) =>
          all.length ? (
            <div className="folds">
              {all.map((command) => {
                const isOwn = command.known.id === ownId;
                return (
                  <CommandRow
                    key={`${command.known.id} ${isOwn}`}
                    sandbox={sandbox}
                    command={command}
                    startsOpen={isOwn}
                  />
                );
              })}
            </div>
          ) : (
            <Empty icon={SquareTerminal} title="No commands yet">
              What an agent runs here shows up with its output: each background command, and the
              last 32 others.
            </Empty>
          )
        }
      </Loaded>
      <Hooks sandbox={sandbox} />
    </>
  );
}
