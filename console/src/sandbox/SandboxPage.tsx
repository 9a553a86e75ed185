import { useQuery } from "@tanstack/react-query";
import { MoonStar, Save } from "lucide-react";
import { type ReactNode, Suspense, lazy } from "react";

import { api, body, hasCode } from "../api/client";
import { useCapabilities } from "../api/queries";
import { useViewer } from "../api/session";
import type { Sandbox } from "../api/types";
import { href, navigate, sandboxHref, workspaceHref } from "../app/router";
import { changesFor, dialogsFor, start } from "../sandboxes/actions";
import { SandboxState, isAwake } from "../sandboxes/state";
import { useUsage } from "../sandboxes/usage";
import { inWords } from "../text/format";
import { Button } from "../ui/Button";
import { Menu } from "../ui/Menu";
import { Page } from "../ui/Page";
import { Empty, Loaded, Loading } from "../ui/states";
import { toast, toastNotes } from "../ui/Toasts";
import { Commands } from "./Commands";
import { EgressLog } from "./EgressLog";
import { Files } from "./files/Files";
import { Overview } from "./Overview";
import { Ports } from "./Ports";

const Terminal = lazy(async () => ({ default: (await import("./terminal/Terminal")).Terminal }));

const tabs = ["overview", "terminal", "files", "commands", "ports", "egress"] as const;
type Tab = (typeof tabs)[number];

async function saveVersion({ owner, name }: Sandbox): Promise<void> {
  const report = await body(
    api(owner).POST("/v1/sandboxes/{name}/checkpoint", { params: { path: { name } } }),
  );
  const { workspace = "", version = 0, changed } = report;
  if (changed)
    toast(`Saved as version ${version}.`, "good", {
      href: workspaceHref(owner, workspace, { to: version }),
      text: "See the diff",
    });
  else toast("The workspace has not changed since it was last saved.");
  toastNotes(name, report.notes);
}

function Actions({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const can = useCapabilities(sandbox.provider);
  const isSaved = sandbox.workspace !== undefined && sandbox.workspaceMode !== "read-only";
  return (
    <>
      {isSaved && isAwake(sandbox) && (
        <Button icon={Save} action={() => saveVersion(sandbox)}>
          Save a version
        </Button>
      )}
      {changesFor(sandbox, can).map(({ text, icon, run }) => (
        // Pause becomes Resume, and keeps the focus.
        <Button key={text === "Stop" ? text : "other"} icon={icon} action={run}>
          {text}
        </Button>
      ))}
      <Menu
        look="plain"
        label="More actions"
        items={dialogsFor(sandbox, can, () => navigate(href(["sandboxes"]), "replace"))}
      />
    </>
  );
}

/** Any file call would wake it, and looking at a page should not. */
function Asleep({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const { owner, name, state, workspace } = sandbox;
  if (state === "starting" || state === "stopping") return <Loading what={inWords(state)} />;
  return (
    <Empty
      icon={MoonStar}
      title={state === "paused" ? `${name} is paused` : `${name} is not running`}
      action={
        <Button look="primary" action={() => start(sandbox)}>
          {state === "paused" ? "Resume it" : "Start it"}
        </Button>
      }
    >
      This needs its machine.{" "}
      {workspace && (
        <>
          Its <a href={workspaceHref(owner, workspace)}>saved versions</a> do not.
        </>
      )}
    </Empty>
  );
}

function TabContent({ sandbox, tab }: { sandbox: Sandbox; tab: Tab }): ReactNode {
  const usage = useUsage(isAwake(sandbox) ? [sandbox.id] : []);
  if (tab === "overview")
    return <Overview sandbox={sandbox} samples={usage.get(sandbox.id) ?? []} />;
  if (tab === "commands") return <Commands sandbox={sandbox} />;
  if (tab === "egress") return <EgressLog sandbox={sandbox} />;
  if (sandbox.state !== "running") return <Asleep sandbox={sandbox} />;
  if (tab === "files") return <Files sandbox={sandbox} />;
  if (tab === "ports") return <Ports sandbox={sandbox} />;
  return (
    <Suspense fallback={<Loading />}>
      <Terminal key={sandbox.startedAt} sandbox={sandbox} />
    </Suspense>
  );
}

export function SandboxPage({
  owner,
  name,
  tab: asked,
}: {
  owner: string;
  name: string;
  tab?: string;
}): ReactNode {
  const viewer = useViewer();
  const tab = tabs.find((each) => each === asked) ?? "overview";
  const query = useQuery({
    queryKey: ["sandboxes", owner, name],
    queryFn: () => body(api(owner).GET("/v1/sandboxes/{name}", { params: { path: { name } } })),
    refetchInterval: tab === "overview" && 10_000, // For its disk, and when it will be idle.
    gcTime: 0, // A page that began from an old state could wake it.
  });
  const present = hasCode(query.error, "sandbox_not_found") ? undefined : query.data;
  return (
    <Page
      title={name}
      parent={{ href: href(["sandboxes"]), text: "Sandboxes" }}
      beside={
        present && (
          <span className="pill" role="status">
            <SandboxState sandbox={present} />
          </span>
        )
      }
      about={owner !== viewer.name && `Owned by ${owner}`}
      actions={present && <Actions sandbox={present} />}
    >
      <Loaded query={query}>
        {(sandbox) => (
          <>
            <nav className="tabs" aria-label="Parts of the sandbox">
              {tabs.map((each) => (
                <a
                  key={each}
                  href={sandboxHref(owner, name, each)}
                  aria-current={each === tab ? "page" : undefined}
                >
                  {inWords(each)}
                </a>
              ))}
            </nav>
            <TabContent key={sandbox.id} sandbox={sandbox} tab={tab} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
