import { useQuery } from "@tanstack/react-query";
import { Boxes, Plus, SearchX, CircleStop, Trash2, X } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";

import { api, everyItem, maxListed, messageOf } from "../api/client";
import { useViewer } from "../api/session";
import type { Sandbox } from "../api/types";
import { href, navigate, setQuery, useRoute } from "../app/router";
import { counted, inWords } from "../text/format";
import { Button } from "../ui/Button";
import { showDialog } from "../ui/Dialog";
import { SearchBox } from "../ui/form";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { CutShort } from "../ui/Table";
import { forEachOf } from "../waiting";
import { canStop, stop } from "./actions";
import { CreateDialog } from "./CreateDialog";
import { DestroyDialog } from "./DestroyDialog";
import { facets, filtered } from "./listing";
import { SandboxTable } from "./SandboxTable";

function Facet({
  name,
  sandboxes,
}: {
  name: keyof typeof facets;
  sandboxes: Sandbox[];
}): ReactNode {
  const chosen = useRoute().query[name] ?? "";
  const counts = new Map(chosen ? [[chosen, 0]] : []);
  for (const value of sandboxes.map(facets[name])) counts.set(value, (counts.get(value) ?? 0) + 1);
  return (
    <select
      className={chosen ? "facet chosen" : "facet"}
      aria-label={inWords(name)}
      value={chosen}
      onChange={(event) => setQuery({ [name]: event.target.value })}
    >
      <option value="">Any {name}</option>
      {[...counts.keys()].sort().map((value) => (
        <option key={value} value={value}>
          {value} ({counts.get(value)})
        </option>
      ))}
    </select>
  );
}

async function stopAll(sandboxes: Sandbox[]): Promise<void> {
  const failures = await forEachOf(sandboxes.filter(canStop), stop);
  if (failures[0]) {
    throw new Error(
      `${counted(failures.length, "stop")} failed. For ${failures[0].item.name}: ${messageOf(failures[0].error)}`,
    );
  }
}

function SandboxList({ all }: { all: Sandbox[] }): ReactNode {
  const { isOperator } = useViewer();
  const { query } = useRoute();
  const matching = useMemo(() => filtered(all, query), [all, query]);
  const [selected, setSelected] = useState<ReadonlySet<string>>(new Set());
  // What a filter hides is not acted on.
  const targets = matching.filter(({ id }) => selected.has(id));
  return (
    <>
      <div className="toolbar">
        <SearchBox
          label="Filter by name or label"
          value={query.q ?? ""}
          onChange={(q) => setQuery({ q })}
        />
        <Facet name="state" sandboxes={all} />
        {isOperator && <Facet name="owner" sandboxes={all} />}
        <Facet name="provider" sandboxes={all} />
        <Facet name="egress" sandboxes={all} />
        <span className="muted end" role="status">
          {matching.length < all.length && `${matching.length} of ${all.length}`}
        </span>
      </div>
      {targets.length > 0 && (
        <div className="row selection" role="toolbar" aria-label="Selected sandboxes">
          <span>{targets.length} selected</span>
          {targets.some(canStop) && (
            <Button icon={CircleStop} action={() => stopAll(targets)}>
              Stop
            </Button>
          )}
          <Button icon={Trash2} onClick={() => showDialog(<DestroyDialog sandboxes={targets} />)}>
            Destroy…
          </Button>
          <Button
            look="quiet"
            icon={X}
            label="Select none"
            onClick={() => setSelected(new Set())}
          />
        </div>
      )}
      {matching.length ? (
        <SandboxTable sandboxes={matching} selected={selected} onSelect={setSelected} />
      ) : (
        <Empty
          icon={SearchX}
          title="No sandbox matches"
          action={
            <Button onClick={() => navigate(href(["sandboxes"]), "replace")}>
              Clear the filters
            </Button>
          }
        />
      )}
      {all.length >= maxListed && matching.length < maxListed && <CutShort />}
    </>
  );
}

export function SandboxesPage(): ReactNode {
  const allOwners = useViewer().isOperator;
  const sandboxes = useQuery({
    queryKey: ["sandboxes"],
    queryFn: () =>
      everyItem((cursor) =>
        api().GET("/v1/sandboxes", { params: { query: { cursor, allOwners } } }),
      ),
  });
  const all = sandboxes.data ?? [];
  const running = all.filter(({ state }) => state === "running").length;
  return (
    <Page
      title="Sandboxes"
      beside={
        all.length > 0 && (
          <span className="muted">
            {running.toLocaleString("en")} of {all.length.toLocaleString("en")} running
          </span>
        )
      }
      actions={
        <Button look="primary" icon={Plus} onClick={() => showDialog(<CreateDialog />)}>
          New sandbox
        </Button>
      }
    >
      <Loaded query={sandboxes}>
        {() =>
          all.length ? (
            <SandboxList all={all} />
          ) : (
            <Empty icon={Boxes} title="No sandboxes yet">
              Each is a private computer for an agent. Make one here, or with{" "}
              <code>berth create dev</code>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
