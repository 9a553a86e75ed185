import { ClipboardPaste, KeyRound, Pencil, Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";

import { api } from "../api/client";
import { useSecrets } from "../api/queries";
import { operator } from "../api/session";
import type { Secret } from "../api/types";
import { OwnerSelect, useOwner } from "../app/owner";
import { Button } from "../ui/Button";
import { confirmFirst, showDialog } from "../ui/Dialog";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { MutedTime, None } from "../ui/text";
import { DotenvDialog, SecretDialog, paramsFor, scopeOf } from "./secretDialogs";

function askToRemove(owner: string, secret: Secret): void {
  confirmFirst(
    `Remove ${secret.name}?`,
    "Remove",
    "Its value goes for good, and sandboxes lose it from their next command.",
    () =>
      api(owner).DELETE("/v1/secrets/{secret}", {
        params: paramsFor(secret.name, scopeOf(secret)),
      }),
  );
}

function columnsFor(owner: string): Column<Secret>[] {
  return [
    {
      title: "Name",
      cell: ({ name }) => (
        <span className="mono" title={name}>
          {name}
        </span>
      ),
    },
    {
      title: "For",
      width: 8.5,
      cell: ({ scope, agent }) =>
        agent ? `Agent ${agent}` : scope === "deployment" ? "Every member" : owner,
    },
    {
      title: "Bound to",
      cell: ({ hosts = [] }) =>
        hosts.length ? <span className="mono muted">{hosts.join(", ")}</span> : <None />,
    },
    {
      title: "Updated",
      width: 7.5,
      align: "end",
      cell: ({ updatedAt }) => <MutedTime at={updatedAt} />,
    },
    {
      title: "Actions",
      width: 5.5,
      align: "controls",
      cell: (secret) =>
        (secret.scope !== "deployment" || owner === operator) && (
          <>
            <Button
              look="quiet"
              icon={Pencil}
              label={`Replace ${secret.name}`}
              onClick={() => showDialog(<SecretDialog owner={owner} secret={secret} />)}
            />
            <Button
              look="quiet"
              icon={Trash2}
              label={`Remove ${secret.name}`}
              onClick={() => askToRemove(owner, secret)}
            />
          </>
        ),
    },
  ];
}

export function SecretsPage(): ReactNode {
  const owner = useOwner();
  const actions = (
    <>
      <OwnerSelect />
      <Button icon={ClipboardPaste} onClick={() => showDialog(<DotenvDialog owner={owner} />)}>
        Paste a .env
      </Button>
      <Button look="primary" icon={Plus} onClick={() => showDialog(<SecretDialog owner={owner} />)}>
        New secret
      </Button>
    </>
  );
  return (
    <Page
      title="Secrets"
      about="Values are encrypted, and are never shown again."
      actions={actions}
    >
      <Loaded query={useSecrets(owner)}>
        {(secrets) =>
          secrets.length ? (
            <Table
              label="Secrets"
              rows={secrets}
              columns={columnsFor(owner)}
              keyOf={(secret) => `${secret.name} ${scopeOf(secret)}`}
            />
          ) : (
            <Empty icon={KeyRound} title="No secrets yet">
              A sandbox gets only those that it names, as in <code>berth run --secret API_KEY</code>
              .
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
