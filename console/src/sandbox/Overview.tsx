import type { ReactNode } from "react";

import type { Sandbox } from "../api/types";
import { sandboxHref, workspaceHref } from "../app/router";
import { labelsOf } from "../sandboxes/listing";
import { isAwake, stopReasons } from "../sandboxes/state";
import type { Sample } from "../sandboxes/usage";
import { formatBytes, formatCores, formatDuration, inWords, mib } from "../text/format";
import { visible } from "../text/visible";
import { egressInWords } from "../ui/EgressFields";
import { Notice } from "../ui/Notice";
import { Facts, Tags, Time } from "../ui/text";
import { Graph, type Point } from "./Graph";

function pointsOf(samples: readonly Sample[], name: "cores" | "memoryBytes"): Point[] {
  return samples.flatMap(({ atMs, [name]: value }) =>
    value === undefined ? [] : [{ atMs, value }],
  );
}

function Machine({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const { owner, name, settings, usage, lastStop, startedAt, idleAt, expiresAt, idleTimeoutMs } =
    sandbox;
  const diskLimit = settings.diskMib ? ` of ${formatBytes(settings.diskMib * mib)}` : "";
  return (
    <section className="card">
      <h2>Machine</h2>
      <Facts
        of={{
          Provider: sandbox.provider,
          Image: `${sandbox.image}${sandbox.rootfs === "writable" ? ", with a writable root" : ""}`,
          Egress: <a href={sandboxHref(owner, name, "egress")}>{egressInWords(sandbox.egress)}</a>,
          Disk: usage?.diskBytes !== undefined && formatBytes(usage.diskBytes) + diskLimit,
          Started: startedAt && <Time at={startedAt} />,
          Stopped: lastStop && (
            <>
              {inWords(stopReasons[lastStop.reason])}, <Time at={lastStop.at} />
            </>
          ),
          "Stops if idle": idleAt ? (
            <Time at={idleAt} />
          ) : idleTimeoutMs ? (
            `After ${formatDuration(idleTimeoutMs)}`
          ) : (
            "Never"
          ),
          "Times out": expiresAt && <Time at={expiresAt} />,
        }}
      />
    </section>
  );
}

function Details({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const { owner, workspace, workspaceMode, secrets = [], repositories = [] } = sandbox;
  const labels = labelsOf(sandbox);
  return (
    <section className="card">
      <h2>Details</h2>
      <Facts
        of={{
          Owner: owner,
          Id: <span className="mono">{sandbox.id}</span>,
          Created: <Time at={sandbox.createdAt} />,
          Workspace: workspace && (
            <>
              <a href={workspaceHref(owner, workspace)}>{workspace}</a>
              {workspaceMode === "read-only" && ", read-only"}
            </>
          ),
          Directory: <span className="mono">{visible(sandbox.workingDirectory)}</span>,
          Agent: sandbox.agent,
          Repositories: repositories.length > 0 && <Tags of={repositories.map(({ url }) => url)} />,
          Secrets: secrets.length > 0 && <Tags of={secrets} />,
          Labels: labels.length > 0 && <Tags of={labels} />,
        }}
      />
    </section>
  );
}

export function Overview({
  sandbox,
  samples,
}: {
  sandbox: Sandbox;
  samples: readonly Sample[];
}): ReactNode {
  const { cpuCores, memoryMib = 0 } = sandbox.settings;
  const measuring = samples.length > 2 ? "Its provider does not report this." : "Measuring…";
  const whileEmpty = isAwake(sandbox) ? measuring : "It uses none while it is not running.";
  const present = isAwake(sandbox) ? samples : [];
  return (
    <>
      {sandbox.notes.map((note) => (
        <Notice key={note}>{note}</Notice>
      ))}
      <div className="cards">
        <Graph
          title="CPU"
          points={pointsOf(present, "cores")}
          limit={cpuCores}
          floor={0.25}
          format={formatCores}
          whileEmpty={whileEmpty}
        />
        <Graph
          title="Memory"
          points={pointsOf(present, "memoryBytes")}
          limit={memoryMib * mib}
          floor={16 * mib}
          format={formatBytes}
          whileEmpty={whileEmpty}
        />
        <Machine sandbox={sandbox} />
        <Details sandbox={sandbox} />
      </div>
    </>
  );
}
