import { type ClipboardEvent, type ReactNode, useState } from "react";

import { api, messageOf } from "../api/client";
import { useAgents, useSecrets } from "../api/queries";
import { operator } from "../api/session";
import type { Secret } from "../api/types";
import { parseDotenv } from "../text/dotenv";
import { counted, listFrom } from "../text/format";
import { Dialog, showDialog } from "../ui/Dialog";
import { Field, givenText, rawTextOf, textOf, verbatim } from "../ui/form";
import { Notice } from "../ui/Notice";
import { Tags } from "../ui/text";
import { toast } from "../ui/Toasts";
import { forEachOf } from "../waiting";

/** "owner", "deployment" or "agent:NAME". */
export function scopeOf({ scope, agent }: Secret): string {
  return agent === undefined ? scope : `agent:${agent}`;
}

export function paramsFor(
  secret: string,
  scope: string,
): { path: { secret: string }; query: { scope?: "deployment"; agent?: string } } {
  return {
    path: { secret },
    query: { scope: scope === "deployment" ? scope : undefined, agent: scope.split(":")[1] },
  };
}

function useNamesIn(owner: string, scope: string): Set<string> {
  return new Set(
    useSecrets(owner)
      .data?.filter((secret) => scopeOf(secret) === scope)
      .map(({ name }) => name),
  );
}

function ScopeField({
  owner,
  scope,
  onChange,
}: {
  owner: string;
  scope: string;
  onChange: (scope: string) => void;
}): ReactNode {
  const agents = useAgents(owner).data ?? [];
  return (
    <Field label="Who may use it">
      <select value={scope} onChange={(event) => onChange(event.target.value)}>
        <option value="owner">The sandboxes of {owner}</option>
        {owner === operator && <option value="deployment">Every member&apos;s sandboxes</option>}
        {agents.map(({ name }) => (
          <option key={name} value={`agent:${name}`}>
            Only the agent {name}
          </option>
        ))}
      </select>
    </Field>
  );
}

export function DotenvDialog({
  owner,
  pasted = "",
}: {
  owner: string;
  pasted?: string;
}): ReactNode {
  const [text, setText] = useState(pasted);
  const [scope, setScope] = useState("owner");
  const present = useNamesIn(owner, scope);
  const { values, problems } = parseDotenv(text);
  // A template's blank must not wipe a real value.
  const entries = [...values].filter(([, value]) => value !== "");
  const names = entries.map(([name]) => name);
  const groups = {
    New: names.filter((name) => !present.has(name)),
    Replaced: names.filter((name) => present.has(name)),
    "Left out, as empty": [...values.keys()].filter((name) => values.get(name) === ""),
  };
  const run = async (): Promise<void> => {
    const failures = await forEachOf(entries, ([name, value]) =>
      api(owner).PUT("/v1/secrets/{secret}", { params: paramsFor(name, scope), body: { value } }),
    );
    const reasons = failures
      .slice(0, 5)
      .map(({ item: [name], error }) => `${name}: ${messageOf(error)}`);
    if (failures.length)
      throw new Error(
        [`${entries.length - failures.length} of ${entries.length} were saved.`, ...reasons].join(
          "\n",
        ),
      );
    toast(`Saved ${counted(entries.length, "secret")}.`);
  };
  const isBlocked = problems.length > 0 || entries.length === 0;
  return (
    <Dialog
      title="Paste a .env file"
      submit={{
        label: isBlocked ? "Save" : `Save ${counted(entries.length, "secret")}`,
        isBlocked,
        run,
      }}
    >
      <Field label="Contents" hint="Nothing in a value is expanded.">
        <textarea
          className="mono"
          rows={8}
          wrap="off"
          placeholder="API_KEY=…"
          value={text}
          onChange={(event) => setText(event.target.value)}
          {...verbatim}
        />
      </Field>
      <ScopeField owner={owner} scope={scope} onChange={setScope} />
      {Object.entries(groups).map(
        ([title, group]) =>
          group.length > 0 && (
            <p key={title}>
              <span className="muted">{title}: </span>
              <Tags of={group} />
            </p>
          ),
      )}
      {problems.length > 0 && <Notice tone="bad">{problems.slice(0, 5).join("\n")}</Notice>}
    </Dialog>
  );
}

export function SecretDialog({ owner, secret }: { owner: string; secret?: Secret }): ReactNode {
  const [scope, setScope] = useState(secret ? scopeOf(secret) : "owner");
  const present = useNamesIn(owner, scope);
  const run = async (form: FormData): Promise<void> => {
    const name = secret?.name ?? textOf(form, "name");
    if (!secret && present.has(name))
      throw new Error(`There is a ${name} already; replace its value from the list.`);
    const typed = rawTextOf(form, "value").replaceAll("\r\n", "\n");
    // A copied token often brings the end of its line along.
    const value = typed.replace(/^([^\n]*)\n$/, "$1");
    const binding = {
      hosts: listFrom(textOf(form, "hosts")),
      header: givenText(form, "header"),
      username: givenText(form, "username"),
    };
    // Left alone, it stays bound as the broker has it, which this page may not have heard of.
    const { hosts = [], header, username } = secret ?? {};
    const isRebound = JSON.stringify(binding) !== JSON.stringify({ hosts, header, username });
    await api(owner).PUT("/v1/secrets/{secret}", {
      params: paramsFor(name, scope),
      body: { value, ...(isRebound && binding) },
    });
    toast(`Saved ${name}.`);
  };
  const takeDotenv = (event: ClipboardEvent): void => {
    const pasted = event.clipboardData.getData("text");
    if (!pasted.includes("=")) return;
    event.preventDefault();
    showDialog(<DotenvDialog owner={owner} pasted={pasted} />);
  };
  return (
    <Dialog
      title={secret ? `Replace ${secret.name}` : "New secret"}
      submit={{ label: "Save", run }}
    >
      {!secret && (
        <Field label="Name" hint="A sandbox that names it gets this variable.">
          <input
            name="name"
            className="mono"
            placeholder="API_KEY"
            pattern="\s*[A-Za-z_]\w*\s*"
            title="Letters, digits and _, with no digit first"
            required
            onPaste={takeDotenv}
            {...verbatim}
          />
        </Field>
      )}
      <Field label="Value" hint="It cannot be read back.">
        <textarea name="value" className="mono masked" rows={2} required {...verbatim} />
      </Field>
      {!secret && <ScopeField owner={owner} scope={scope} onChange={setScope} />}
      <details open={Boolean(secret?.hosts?.length)}>
        <summary>Keep the value out of the sandbox</summary>
        <div className="stack">
          <Field
            label="Hosts"
            hint="The sandbox gets a placeholder, which the broker replaces in HTTPS requests to these."
          >
            <input
              name="hosts"
              className="mono"
              placeholder="api.example.com"
              defaultValue={secret?.hosts?.join(", ")}
              {...verbatim}
            />
          </Field>
          <div className="pair">
            <Field label="Header">
              <input
                name="header"
                placeholder="Authorization or X-Api-Key"
                defaultValue={secret?.header}
                {...verbatim}
              />
            </Field>
            <Field label="User, for Basic sign-in">
              <input
                name="username"
                placeholder="None"
                defaultValue={secret?.username}
                {...verbatim}
              />
            </Field>
          </div>
        </div>
      </details>
    </Dialog>
  );
}
