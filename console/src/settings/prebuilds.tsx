import { type ReactNode, useState } from "react";

import { api, body } from "../api/client";
import { useProviders } from "../api/queries";
import type { Agent } from "../api/types";
import { Button, perform } from "../ui/Button";
import { Notice } from "../ui/Notice";
import type { Column } from "../ui/Table";
import { None } from "../ui/text";
import { BuildState, isUnderWay, showBuild } from "./builds";

export function PausedNotice(): ReactNode {
  const paused =
    useProviders()
      .data?.filter(({ prebuildsPaused }) => prebuildsPaused)
      .map(({ name }) => name) ?? [];
  if (paused.length === 0) return null;
  const keys = paused.map((name) => `\`${name}_prebuilds_enabled\``).join(" and ");
  return (
    <Notice tone="warning">
      {`Prebuilds are paused on ${paused.join(" and ")}: no build is admitted there, and no sandbox starts from a prebuild. A toggle is still saved, and takes effect once the operator sets ${keys} in berth.yaml.`}
    </Notice>
  );
}

function Toggle({ owner, agent }: { owner: string; agent: Agent }): ReactNode {
  const [asked, setAsked] = useState<boolean>();
  const toggle = async (enabled: boolean): Promise<void> => {
    setAsked(enabled);
    await perform(() =>
      api(owner).PUT("/v1/agents/{agent}/prebuild", {
        params: { path: { agent: agent.name } },
        body: { enabled },
      }),
    );
    setAsked(undefined);
  };
  return (
    <input
      type="checkbox"
      role="switch"
      aria-label={`Prebuilds for ${agent.name}`}
      aria-busy={asked !== undefined}
      checked={asked ?? agent.prebuild?.enabled === true}
      onChange={(event) => asked === undefined && void toggle(event.target.checked)}
    />
  );
}

function Newest({ owner, agent: { prebuild } }: { owner: string; agent: Agent }): ReactNode {
  const build = prebuild?.newest;
  if (prebuild?.paused) return <span className="muted">Paused</span>;
  if (!build) return <None />;
  return (
    <button
      className="link"
      title={["Show its log", ...prebuild.notes].join("\n")}
      onClick={() => showBuild(owner, build)}
    >
      <BuildState build={build} />
    </button>
  );
}

function BuildNow({
  owner,
  agent: { name, prebuild },
}: {
  owner: string;
  agent: Agent;
}): ReactNode {
  if (!prebuild?.enabled || prebuild.paused || (prebuild.newest && isUnderWay(prebuild.newest)))
    return null;
  const request = async (): Promise<void> =>
    showBuild(
      owner,
      await body(
        api(owner).POST("/v1/agents/{agent}/prebuild", { params: { path: { agent: name } } }),
      ),
    );
  return (
    <Button label={`Prebuild ${name} now`} action={request}>
      Build now
    </Button>
  );
}

export const agentColumn: Column<Agent> = {
  title: "Agent",
  cell: ({ name }) => (
    <span className="named">
      <strong>{name}</strong>
    </span>
  ),
};

/** For a table of the agents that have a profile. */
export function prebuildColumns(owner: string): Column<Agent>[] {
  return [
    { title: "Prebuilds", width: 5.5, cell: (agent) => <Toggle owner={owner} agent={agent} /> },
    { title: "Last prebuild", width: 9.5, cell: (agent) => <Newest owner={owner} agent={agent} /> },
    {
      title: "Actions",
      width: 6.5,
      align: "controls",
      cell: (agent) => <BuildNow owner={owner} agent={agent} />,
    },
  ];
}
