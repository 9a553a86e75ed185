import { useQuery } from "@tanstack/react-query";
import { Container } from "lucide-react";
import type { ReactNode } from "react";

import { api, body } from "../api/client";
import { useAgents } from "../api/queries";
import type { Agent } from "../api/types";
import { OwnerSelect, useOwner } from "../app/owner";
import { counted } from "../text/format";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { MutedTime } from "../ui/text";
import { Builds, Fingerprint } from "./builds";
import { Cleanups } from "./Cleanups";
import { PausedNotice, agentColumn, prebuildColumns } from "./prebuilds";

function Environment({
  owner,
  agent: { name, deployedAt },
}: {
  owner: string;
  agent: Agent;
}): ReactNode {
  const profile = useQuery({
    queryKey: ["profiles", owner, name, deployedAt],
    queryFn: async () =>
      (
        await body(
          api(owner).GET("/v1/agents/{agent}/profile", { params: { path: { agent: name } } }),
        )
      ).profile,
    staleTime: Infinity,
  }).data;
  if (!profile) return null;
  const { fingerprint, image = "The default image", repositories = [] } = profile;
  return (
    <span title={repositories.map(({ url }) => url).join("\n")}>
      {fingerprint ? (
        <>
          Dockerfile <Fingerprint of={fingerprint} />
        </>
      ) : (
        image
      )}
      {repositories.length > 0 && (
        <span className="muted">
          {" "}
          · {counted(repositories.length, "repository", "repositories")}
        </span>
      )}
    </span>
  );
}

function Deployed({ owner, agents }: { owner: string; agents: Agent[] }): ReactNode {
  const columns: Column<Agent>[] = [
    agentColumn,
    {
      title: "Environment",
      width: 19,
      isLabelled: true,
      cell: (agent) => <Environment owner={owner} agent={agent} />,
    },
    {
      title: "Deployed",
      width: 7.5,
      cell: ({ deployedAt }) => <MutedTime at={deployedAt} />,
    },
    ...prebuildColumns(owner),
  ];
  if (agents.length === 0) {
    return (
      <Empty icon={Container} title="No agent is deployed">
        Describe one in agent.md, and run <code>berth deploy agent.md</code>.
      </Empty>
    );
  }
  const notes = agents.flatMap(({ name, prebuild }) =>
    prebuild?.paused === false ? prebuild.notes.map((note) => `${name}: ${note}`) : [],
  );
  return (
    <>
      <Table label="Environments" rows={agents} columns={columns} keyOf={({ name }) => name} />
      {notes.map((note) => (
        <Notice key={note}>{note}</Notice>
      ))}
    </>
  );
}

export function EnvironmentsPage(): ReactNode {
  const owner = useOwner();
  return (
    <Page
      title="Environments"
      about="What each deployed agent's sandboxes are made from."
      actions={<OwnerSelect />}
    >
      <PausedNotice />
      <Loaded query={useAgents(owner)}>
        {(agents) => (
          <Deployed owner={owner} agents={agents.filter(({ deployedAt }) => deployedAt)} />
        )}
      </Loaded>
      <Builds
        owner={owner}
        kinds={["environment", "prebuild"]}
        whileEmpty="An agent's Dockerfile is built when it is deployed."
      />
      <Cleanups owner={owner} />
    </Page>
  );
}
