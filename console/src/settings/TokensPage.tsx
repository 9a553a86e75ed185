import { Lock, Pencil, Plus, RefreshCw, Trash2, Users } from "lucide-react";
import type { ReactNode } from "react";

import { useMembers } from "../api/queries";
import { useViewer } from "../api/session";
import type { Member } from "../api/types";
import { href } from "../app/router";
import { Button } from "../ui/Button";
import { showDialog } from "../ui/Dialog";
import { egressInWords } from "../ui/EgressFields";
import { Menu, type MenuItem } from "../ui/Menu";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { MutedTime, Tag } from "../ui/text";
import { MemberDialog, RevokeDialog, askToRotate } from "./tokenDialogs";

function actionsFor(member: Member): MenuItem[] {
  const revoke = {
    text: "Revoke…",
    icon: Trash2,
    isDangerous: true,
    choose: () => showDialog(<RevokeDialog member={member} />),
  };
  if (member.revoked) return [revoke];
  return [
    {
      text: "Change its terms…",
      icon: Pencil,
      choose: () => showDialog(<MemberDialog member={member} />),
    },
    { text: "Rotate…", icon: RefreshCw, choose: () => askToRotate(member) },
    revoke,
  ];
}

const columns: Column<Member>[] = [
  {
    title: "Member",
    cell: ({ name, revoked }) => (
      <span className="named">
        <strong>{name}</strong>
        {revoked && <Tag>being revoked</Tag>}
      </span>
    ),
  },
  {
    title: "Sandboxes",
    width: 7.5,
    cell: ({ name, sandboxes, quotas }) => (
      <a href={href(["sandboxes"], { owner: name })}>
        {sandboxes} of {quotas?.sandboxes}
      </a>
    ),
  },
  {
    title: "Egress ceiling",
    width: 8.5,
    cell: ({ egress }) =>
      egress && <span title={egress.allow?.join("\n")}>{egressInWords(egress)}</span>,
  },
  {
    title: "Created",
    width: 7.5,
    align: "end",
    cell: ({ createdAt }) => <MutedTime at={createdAt} />,
  },
  {
    title: "Rotated",
    width: 7.5,
    align: "end",
    cell: ({ rotatedAt }) => <MutedTime at={rotatedAt} />,
  },
  {
    title: "Actions",
    width: 3.25,
    align: "controls",
    cell: (member) => <Menu label={`Actions for ${member.name}`} items={actionsFor(member)} />,
  },
];

export function TokensPage(): ReactNode {
  const members = useMembers();
  if (!useViewer().isOperator) {
    return (
      <Page title="Tokens">
        <Empty icon={Lock} title="Only the operator manages tokens">
          Ask the operator to rotate yours, or to change your quotas.
        </Empty>
      </Page>
    );
  }
  return (
    <Page
      title="Tokens"
      about="Each member has a token, and sees only its own things."
      actions={
        <Button look="primary" icon={Plus} onClick={() => showDialog(<MemberDialog />)}>
          New token
        </Button>
      }
    >
      <Loaded query={members}>
        {(rows) =>
          rows.length ? (
            <Table label="Members" rows={rows} columns={columns} keyOf={({ name }) => name} />
          ) : (
            <Empty icon={Users} title="No members yet">
              Give each person and each service a token, and keep the operator&apos;s to yourself.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
