import { type ReactNode, useState } from "react";

import { api, body } from "../api/client";
import { useImages, useProviders, useWorkspaces } from "../api/queries";
import { useViewer } from "../api/session";
import { OwnerOptions } from "../app/owner";
import { navigate, sandboxHref } from "../app/router";
import { listFrom } from "../text/format";
import { perform } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { EgressFields, egressFrom } from "../ui/EgressFields";
import { Field, givenNumber, givenText, textOf, verbatim } from "../ui/form";
import { toast } from "../ui/Toasts";
import { start } from "./actions";

function labelsFrom(text: string): Record<string, string> {
  const lines = text.split("\n").filter((line) => line.trim() !== "");
  return Object.fromEntries(
    lines.map((line) => {
      const [key = "", ...value] = line.split("=");
      if (value.length === 0)
        throw new Error(`A label is written as key=value, and "${line}" has no =.`);
      return [key.trim(), value.join("=").trim()];
    }),
  );
}

async function create(owner: string, form: FormData): Promise<void> {
  const secrets = listFrom(textOf(form, "secrets"));
  const request = {
    name: givenText(form, "name"),
    provider: givenText(form, "provider"),
    image: givenText(form, "image"),
    workspace: givenText(form, "workspace"),
    agent: givenText(form, "agent"),
    egress: egressFrom(form),
    secrets: secrets.length ? secrets : undefined,
    labels: textOf(form, "labels") ? labelsFrom(textOf(form, "labels")) : undefined,
    settings: {
      cpuCores: givenNumber(form, "cpuCores"),
      memoryMib: givenNumber(form, "memoryMib"),
    },
  };
  const call = api(owner).POST("/v1/sandboxes", { body: request });
  const sandbox = await body(call);
  if ((await call).response.status === 200)
    toast(`There was a sandbox named ${sandbox.name} already, and this is it.`, "warning");
  else void perform(() => start(sandbox));
  navigate(sandboxHref(owner, sandbox.name, "terminal"));
}

export function CreateDialog(): ReactNode {
  const viewer = useViewer();
  const [owner, setOwner] = useState(viewer.name);
  const [chosen, setChosen] = useState("");
  const providers = useProviders().data ?? [];
  const usual = providers.find((each) => each.default);
  const honoured =
    (providers.find(({ name }) => name === chosen) ?? usual)?.capabilities.settings ?? [];
  const images = new Set(useImages(owner).data?.map(({ name }) => name));
  const workspaces = useWorkspaces(owner).data?.filter(({ kind }) => kind === "named") ?? [];
  return (
    <Dialog title="New sandbox" submit={{ label: "Create", run: (form) => create(owner, form) }}>
      <Field label="Name">
        <input
          name="name"
          placeholder="Made up if you leave it empty"
          maxLength={63}
          {...verbatim}
        />
      </Field>
      <div className="pair">
        <Field label="Image">
          <input name="image" list="images" placeholder="Default" {...verbatim} />
        </Field>
        <Field label="Workspace">
          <input name="workspace" list="workspaces" placeholder="A private one" {...verbatim} />
        </Field>
      </div>
      <datalist id="images">
        {[...images].map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <datalist id="workspaces">
        {workspaces.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <EgressFields
        label="Egress"
        hint={viewer.isOperator ? undefined : "Within what the operator has granted you."}
      />
      <details>
        <summary>More options</summary>
        <div className="stack">
          <div className="pair">
            <Field label="Provider">
              <select
                name="provider"
                value={chosen}
                onChange={(event) => setChosen(event.target.value)}
              >
                <option value="">Default{usual && ` (${usual.name})`}</option>
                {providers.map(({ name, available }) => (
                  <option key={name} disabled={!available}>
                    {name}
                  </option>
                ))}
              </select>
            </Field>
            <Field label="Agent">
              <input name="agent" placeholder="None" {...verbatim} />
            </Field>
            {honoured.includes("cpuCores") && (
              <Field label="CPU cores">
                <input name="cpuCores" type="number" step="any" placeholder="Default" />
              </Field>
            )}
            {honoured.includes("memoryMib") && (
              <Field label="Memory, in MiB">
                <input name="memoryMib" type="number" min={16} placeholder="Default" />
              </Field>
            )}
            <Field label="Secrets">
              <input
                name="secrets"
                className="mono"
                placeholder="API_KEY, GIT_TOKEN"
                {...verbatim}
              />
            </Field>
            {viewer.isOperator && (
              <Field label="Owner">
                <select value={owner} onChange={(event) => setOwner(event.target.value)}>
                  <OwnerOptions />
                </select>
              </Field>
            )}
          </div>
          <Field label="Labels" hint="One key=value on each line.">
            <textarea name="labels" className="mono" rows={2} {...verbatim} />
          </Field>
        </div>
      </details>
    </Dialog>
  );
}
