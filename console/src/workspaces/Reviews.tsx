import { useQuery } from "@tanstack/react-query";
import { Check, X } from "lucide-react";
import type { ReactNode } from "react";

import { api, body, everyItem, linkTo } from "../api/client";
import { useAgents } from "../api/queries";
import type { Agent, PendingChange } from "../api/types";
import { Button } from "../ui/Button";
import { confirmFirst } from "../ui/Dialog";
import { Fold } from "../ui/Fold";
import { Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Loaded } from "../ui/states";
import { Status, Time } from "../ui/text";
import { toast, toastNotes } from "../ui/Toasts";
import { Diff } from "./Diff";

const unread = "Part of this change is binary, not UTF-8 or too long, and cannot be read here.";

function pendingCount({ memory, skills }: Agent): number {
  return memory.pendingChanges + skills.pendingChanges;
}

function Review({
  owner,
  agent,
  change,
}: {
  owner: string;
  agent: string;
  change: PendingChange;
}): ReactNode {
  const params = { path: { agent, id: change.id } };
  const approve = async (): Promise<void> => {
    const { notes } = await body(
      api(owner).POST("/v1/agents/{agent}/changes/{id}/approve", { params }),
    );
    toast(`The change is now in /${change.folder} of ${agent}.`);
    toastNotes(agent, notes);
  };
  const reject = (): void =>
    confirmFirst(
      "Reject this change?",
      "Reject",
      `It is discarded, and /${change.folder} of ${agent} stays as it is.`,
      () => api(owner).POST("/v1/agents/{agent}/changes/{id}/reject", { params }),
    );
  const summary = (
    <>
      <Status tone="warning">{agent}</Status>
      <span className="clipped grow">
        <code>/{change.folder}</code> <span className="muted">changed by {change.sandbox}</span>
      </span>
      <span className="muted when">
        <Time at={change.createdAt} />
      </span>
    </>
  );
  return (
    <Fold summary={summary}>
      <Diff
        link={linkTo(owner, "/v1/agents/{agent}/changes/{id}/patch", params.path)}
        fetch={(signal) =>
          api(owner).GET("/v1/agents/{agent}/changes/{id}/patch", {
            params,
            signal,
            parseAs: "stream",
          })
        }
      >
        {(isWhole) => (
          <>
            {!isWhole && <Notice tone="warning">{unread}</Notice>}
            <div className="row">
              {isWhole ? (
                <Button look="primary" icon={Check} action={approve}>
                  Approve
                </Button>
              ) : (
                <Button
                  icon={Check}
                  onClick={() => confirmFirst("Approve it unread?", "Approve", unread, approve)}
                >
                  Approve…
                </Button>
              )}
              <Button icon={X} onClick={reject}>
                Reject…
              </Button>
            </div>
          </>
        )}
      </Diff>
    </Fold>
  );
}

function AgentReviews({ owner, agent }: { owner: string; agent: string }): ReactNode {
  const changes = useQuery({
    queryKey: ["agents", owner, agent, "changes"],
    queryFn: () =>
      everyItem((cursor) =>
        api(owner).GET("/v1/agents/{agent}/changes", {
          params: { path: { agent }, query: { cursor } },
        }),
      ),
    refetchInterval: 5000,
  });
  return (
    <Loaded query={changes}>
      {(all) =>
        all.map((change) => <Review key={change.id} owner={owner} agent={agent} change={change} />)
      }
    </Loaded>
  );
}

/** Nothing, unless a change waits. */
export function Reviews({ owner }: { owner: string }): ReactNode {
  const agents = useAgents(owner).data?.filter((agent) => pendingCount(agent) > 0) ?? [];
  if (agents.length === 0) return null;
  return (
    <Section
      title="Waiting for review"
      about="An agent's other sandboxes get these changes once you approve them."
    >
      <div className="folds">
        {agents.map(({ name }) => (
          <AgentReviews key={name} owner={owner} agent={name} />
        ))}
      </div>
    </Section>
  );
}
