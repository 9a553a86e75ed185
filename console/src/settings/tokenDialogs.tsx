import { type ReactNode, useState } from "react";

import { api, body } from "../api/client";
import type { Member } from "../api/types";
import { counted } from "../text/format";
import { Copyable } from "../ui/Copyable";
import { Dialog, confirmFirst, showDialog } from "../ui/Dialog";
import { EgressFields, egressFrom } from "../ui/EgressFields";
import { Field, givenNumber, textOf, verbatim } from "../ui/form";
import { Notice } from "../ui/Notice";
import { toast } from "../ui/Toasts";

const counts = { sandboxes: "Sandboxes", workspaces: "Workspaces and agents", images: "Images" };
const sizes = {
  cpuCores: "CPU cores",
  memoryMib: "Memory, in MiB",
  maxProcesses: "Processes",
  diskMib: "Disk, in MiB",
};

function showToken({ name, token = "" }: Member): void {
  showDialog(
    <Dialog title={`The token of ${name}`}>
      <Notice tone="warning">Copy it now: it is not shown again.</Notice>
      <Copyable label="Token" text={token} />
      <p className="muted">
        It signs in here, and is the <code>SANDBOX_BROKER_TOKEN</code> of the command line and the
        API.
      </p>
    </Dialog>,
  );
}

export function MemberDialog({ member }: { member?: Member }): ReactNode {
  const run = async (form: FormData): Promise<void> => {
    const quotas = Object.fromEntries([
      ...Object.keys(counts).map((name) => [name, givenNumber(form, name)] as const),
      // Zero takes one of these away.
      ...Object.keys(sizes).map(
        (name) => [name, givenNumber(form, name) ?? (member && 0)] as const,
      ),
    ]);
    const terms = { quotas, egress: egressFrom(form) };
    if (!member)
      return showToken(
        await body(api().POST("/v1/tokens", { body: { name: textOf(form, "name"), ...terms } })),
      );
    await api().PATCH("/v1/tokens/{member}", {
      params: { path: { member: member.name } },
      body: terms,
    });
    toast(`Saved the terms of ${member.name}.`);
  };
  const present: Record<string, number | undefined> = member?.quotas ?? {};
  const fieldsFor = (quotas: Record<string, string>): ReactNode => (
    <div className="pair">
      {Object.entries(quotas).map(([name, label]) => (
        <Field key={name} label={label}>
          <input
            name={name}
            type="number"
            step="any"
            placeholder="Default"
            required={member && name in counts}
            defaultValue={present[name]}
          />
        </Field>
      ))}
    </div>
  );
  return (
    <Dialog
      title={member ? `Terms of ${member.name}` : "New token"}
      submit={{ label: member ? "Save" : "Create", run }}
    >
      {!member && (
        <Field label="Member's name" hint="A person, a service or a pipeline.">
          <input name="name" required maxLength={63} {...verbatim} />
        </Field>
      )}
      <EgressFields
        label="The most egress that it may grant"
        current={member?.egress ?? { mode: "off" }}
      />
      <details open={Boolean(member)}>
        <summary>Quotas</summary>
        <div className="stack">
          {fieldsFor(counts)}
          <h3>For each sandbox</h3>
          {fieldsFor(sizes)}
        </div>
      </details>
    </Dialog>
  );
}

export function askToRotate({ name }: Member): void {
  const warning = `${name} keeps everything. Its present token stops working at once, with its sessions, open calls and preview links.`;
  confirmFirst(`Rotate the token of ${name}?`, "Rotate", warning, async () =>
    showToken(
      await body(api().POST("/v1/tokens/{member}/rotate", { params: { path: { member: name } } })),
    ),
  );
}

export function RevokeDialog({ member: { name, sandboxes } }: { member: Member }): ReactNode {
  const [typed, setTyped] = useState("");
  const run = async (): Promise<void> => {
    await api().DELETE("/v1/tokens/{member}", { params: { path: { member: name } } });
    toast(`Revoked ${name}.`);
  };
  return (
    <Dialog
      title={`Revoke ${name}?`}
      submit={{ label: "Revoke and destroy", isDangerous: true, isBlocked: typed !== name, run }}
    >
      <p>
        <strong>All that {name} owns goes for good</strong>:{" "}
        {counted(sandboxes, "sandbox", "sandboxes")}, and its workspaces, agents, images and
        secrets. To replace a token that has leaked, rotate it instead.
      </p>
      <Field label={`Type ${name} to go on`}>
        <input value={typed} onChange={(event) => setTyped(event.target.value)} {...verbatim} />
      </Field>
    </Dialog>
  );
}
