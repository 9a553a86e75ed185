import { useQuery } from "@tanstack/react-query";
import { Check, Pencil, ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";

import { api, everyItem, maxListed } from "../api/client";
import { useViewer } from "../api/session";
import type { Decision, Egress, Sandbox } from "../api/types";
import { visible } from "../text/visible";
import { Button } from "../ui/Button";
import { Dialog, confirmFirst, showDialog } from "../ui/Dialog";
import { EgressFields, egressFrom } from "../ui/EgressFields";
import { Section } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { MutedTime, Status, Tags, type Tone } from "../ui/text";

const verdicts: Record<Decision["verdict"], [Tone, string]> = {
  allowed: ["good", "Allowed"],
  credential_added: ["good", "Secret added"],
  failed: ["warning", "Unreachable"],
  not_granted: ["bad", "Denied"],
  closed_address: ["bad", "Closed address"],
  name_mismatch: ["bad", "Wrong host"],
  withdrawn: ["neutral", "Withdrawn"],
};

const grants: Record<Egress["mode"], string> = {
  off: "It can reach nothing.",
  allow: "It can reach only these hosts.",
  open: "It can reach the public internet.",
};

function keyOf({ host, port, verdict }: Decision): string {
  return `${host} ${port} ${verdict}`;
}

/** Rows that are shown stay where they are, or a sandbox could slip another host under a click. */
function inSteadyOrder(shown: Decision[], log: Decision[]): Decision[] {
  const rows = new Map([...shown, ...log.toReversed()].map((row) => [keyOf(row), row]));
  return [...rows.values()].slice(0, maxListed);
}

function grant({ owner, name }: Sandbox, egress: Egress, add: boolean): Promise<unknown> {
  return api(owner).PUT("/v1/sandboxes/{name}/egress", {
    params: { path: { name }, query: { add } },
    body: egress,
  });
}

function editGrant(sandbox: Sandbox): void {
  const run = (form: FormData): Promise<unknown> =>
    grant(sandbox, egressFrom(form) ?? { mode: "off" }, false);
  showDialog(
    <Dialog title={`Egress of ${sandbox.name}`} submit={{ label: "Save", run }}>
      <EgressFields
        label="It may reach"
        hint="This applies at once, and closes the connections that it forbids."
        current={sandbox.egress}
      />
    </Dialog>,
  );
}

function Remedy({
  sandbox,
  decision: { allowWith, verdict, host },
}: {
  sandbox: Sandbox;
  decision: Decision;
}): ReactNode {
  const { isOperator } = useViewer();
  if (allowWith === undefined) return null;
  const isOpened = sandbox.egress.mode === "open" && verdict === "not_granted";
  if (isOpened || sandbox.egress.allow?.includes(allowWith))
    return (
      <span className="muted row">
        <Check />
        Allowed since
      </span>
    );
  if (!isOperator) return <span className="muted">Ask the operator</span>;
  if (allowWith.endsWith(":PORT"))
    return (
      <Button title={`Add ${allowWith}`} onClick={() => editGrant(sandbox)}>
        Change…
      </Button>
    );
  const allow = (): Promise<unknown> => grant(sandbox, { mode: "allow", allow: [allowWith] }, true);
  if (verdict !== "closed_address")
    return (
      <Button label={`Allow ${allowWith}`} action={allow}>
        Allow
      </Button>
    );
  // The sandbox chose the name, and whoever owns that chose where it leads.
  const warning = `${visible(host)} leads to ${allowWith}, which is on this host, a private network or a cloud's own services. ${sandbox.name} could then use whatever listens there.`;
  return (
    <Button
      label={`Allow ${allowWith}`}
      onClick={() => confirmFirst(`Allow ${allowWith}?`, "Allow", warning, allow)}
    >
      Allow…
    </Button>
  );
}

export function EgressLog({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const { owner, name, egress } = sandbox;
  const { isOperator } = useViewer();
  const log = useQuery({
    queryKey: ["egress", sandbox.id],
    queryFn: async ({ client, queryKey }) =>
      inSteadyOrder(
        client.getQueryData(queryKey) ?? [],
        await everyItem((cursor) =>
          api(owner).GET("/v1/sandboxes/{name}/egress/log", {
            params: { path: { name }, query: { cursor } },
          }),
        ),
      ),
    refetchInterval: 2000,
    gcTime: 0,
  });
  const columns: Column<Decision>[] = [
    {
      title: "Host",
      cell: ({ host, port, detail }) => (
        <span className="mono" title={visible(detail)}>
          {visible(host)}
          <span className="muted">{port === undefined ? " (lookup)" : `:${port}`}</span>
        </span>
      ),
    },
    {
      title: "Verdict",
      width: 8.5,
      cell: ({ verdict }) => <Status tone={verdicts[verdict][0]}>{verdicts[verdict][1]}</Status>,
    },
    {
      title: "Address",
      width: 11,
      isLabelled: true,
      cell: ({ address }) => <span className="mono muted">{address}</span>,
    },
    {
      title: "Times",
      width: 5,
      align: "end",
      cell: ({ count }) => count.toLocaleString("en"),
    },
    {
      title: "Last",
      width: 7.5,
      align: "end",
      cell: ({ lastAt }) => <MutedTime at={lastAt} />,
    },
    {
      title: "Remedy",
      width: 8,
      align: "controls",
      cell: (decision) => <Remedy sandbox={sandbox} decision={decision} />,
    },
  ];
  return (
    <>
      <Section
        title="Grant"
        about={grants[egress.mode]}
        actions={
          isOperator && (
            <Button icon={Pencil} onClick={() => editGrant(sandbox)}>
              Change…
            </Button>
          )
        }
      >
        <Tags of={egress.allow ?? []} none={null} />
      </Section>
      <Section
        title="Log"
        about="Each host that it has tried, newest first. Those that come while you look are added below."
      >
        <Loaded query={log}>
          {(decisions) =>
            decisions.length ? (
              <Table label="Egress log" rows={decisions} columns={columns} keyOf={keyOf} />
            ) : (
              <Empty icon={ShieldCheck} title="It has tried no host yet" />
            )
          }
        </Loaded>
      </Section>
    </>
  );
}
