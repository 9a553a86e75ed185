import { type ReactNode, useMemo, useState } from "react";

import { useProviders } from "../api/queries";
import { useViewer } from "../api/session";
import type { Sandbox } from "../api/types";
import { sandboxHref, setQuery, useRoute } from "../app/router";
import { formatBytes, formatCores, mib } from "../text/format";
import { egressInWords } from "../ui/EgressFields";
import { Menu } from "../ui/Menu";
import { type Column, Table } from "../ui/Table";
import { MutedTime, None, Tag } from "../ui/text";
import { asMenuItem, changesFor, dialogsFor } from "./actions";
import { type Order, labelsOf, latestSample, orderFrom, sorted } from "./listing";
import { SandboxState, isAwake } from "./state";
import { useUsage } from "./usage";

function Gauge({
  value,
  limit,
  format,
}: {
  value?: number;
  limit?: number;
  format: (value: number) => string;
}): ReactNode {
  if (value === undefined) return <None />;
  const share = limit ? Math.min(1, value / limit) : undefined;
  return (
    <span className="gauge" title={limit ? `${format(value)} of ${format(limit)}` : undefined}>
      {format(value)}
      <span className={share === undefined ? "bar unknown" : share > 0.9 ? "bar full" : "bar"}>
        <span style={{ width: `${(share ?? 0) * 100}%` }} />
      </span>
    </span>
  );
}

interface SandboxTableProps {
  sandboxes: Sandbox[];
  selected: ReadonlySet<string>;
  onSelect: (ids: ReadonlySet<string>) => void;
}

export function SandboxTable({ sandboxes, selected, onSelect }: SandboxTableProps): ReactNode {
  const { isOperator } = useViewer();
  const providers = useProviders().data;
  const { by, isDescending } = orderFrom(useRoute().query.sort);
  const isByUsage = by === "cpu" || by === "memory";

  // Only the rows on the screen are measured, unless the order needs all.
  const [shown, setShown] = useState<string[]>([]);
  const measured = sandboxes.filter(
    (sandbox) => isAwake(sandbox) && (isByUsage || shown.includes(sandbox.id)),
  );
  const usage = useUsage(measured.map(({ id }) => id));
  const ranking = isByUsage ? usage : undefined;
  const rows = useMemo(
    () => sorted(sandboxes, { by, isDescending }, ranking),
    [sandboxes, by, isDescending, ranking],
  );

  const sorting = (column: Order["by"]): Column<Sandbox>["sorting"] => ({
    direction: by !== column ? undefined : isDescending ? "descending" : "ascending",
    toggle: () =>
      setQuery({
        sort: (by === column ? !isDescending : column !== "name") ? `-${column}` : column,
      }),
  });
  const toggle = (id: string): void => {
    const next = new Set(selected);
    if (!next.delete(id)) next.add(id);
    onSelect(next);
  };
  const hasAll = sandboxes.every(({ id }) => selected.has(id));

  const columns: (Column<Sandbox> | false)[] = [
    {
      title: "Selected",
      width: 2.25,
      align: "controls",
      header: (
        <input
          type="checkbox"
          aria-label="Select all"
          checked={hasAll}
          onChange={() => onSelect(new Set(hasAll ? [] : sandboxes.map(({ id }) => id)))}
        />
      ),
      cell: ({ id, name }) => (
        <input
          type="checkbox"
          aria-label={`Select ${name}`}
          checked={selected.has(id)}
          onChange={() => toggle(id)}
        />
      ),
    },
    {
      title: "Name",
      sorting: sorting("name"),
      cell: (sandbox) => (
        <span className="named">
          <a href={sandboxHref(sandbox.owner, sandbox.name)} title={sandbox.name}>
            {sandbox.name}
          </a>
          {labelsOf(sandbox)
            .slice(0, 3)
            .map((label) => (
              <Tag key={label}>{label}</Tag>
            ))}
        </span>
      ),
    },
    { title: "State", width: 12, cell: (sandbox) => <SandboxState sandbox={sandbox} /> },
    isOperator && { title: "Owner", width: 6.5, isLabelled: true, cell: ({ owner }) => owner },
    { title: "Provider", width: 6.5, isLabelled: true, cell: ({ provider }) => provider },
    {
      title: "Egress",
      width: 5.25,
      isLabelled: true,
      cell: ({ egress }) => (
        <span
          className={egress.mode === "off" ? "muted" : undefined}
          title={egress.allow?.join("\n")}
        >
          {egressInWords(egress)}
        </span>
      ),
    },
    {
      title: "CPU",
      width: 6,
      align: "end",
      sorting: sorting("cpu"),
      cell: (sandbox) => (
        <Gauge
          value={latestSample(sandbox, usage)?.cores}
          limit={sandbox.settings.cpuCores}
          format={formatCores}
        />
      ),
    },
    {
      title: "Memory",
      width: 7.5,
      align: "end",
      sorting: sorting("memory"),
      cell: (sandbox) => (
        <Gauge
          value={latestSample(sandbox, usage)?.memoryBytes}
          limit={(sandbox.settings.memoryMib ?? 0) * mib}
          format={formatBytes}
        />
      ),
    },
    {
      title: "Created",
      width: 6.75,
      isMinor: true,
      align: "end",
      sorting: sorting("created"),
      cell: ({ createdAt }) => <MutedTime at={createdAt} />,
    },
    {
      title: "Actions",
      width: 2.75,
      align: "controls",
      cell: (sandbox) => {
        const can = providers?.find(({ name }) => name === sandbox.provider)?.capabilities;
        const items = [...changesFor(sandbox, can).map(asMenuItem), ...dialogsFor(sandbox, can)];
        return <Menu label={`Actions for ${sandbox.name}`} items={items} />;
      },
    },
  ];
  return (
    <Table
      label="Sandboxes"
      rows={rows}
      columns={columns}
      keyOf={({ id }) => id}
      onShown={setShown}
    />
  );
}
