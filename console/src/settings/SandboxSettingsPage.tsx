import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { api, body } from "../api/client";
import { useProviders } from "../api/queries";
import { useViewer } from "../api/session";
import type { Provider, Settings } from "../api/types";
import { Button } from "../ui/Button";
import { Field, givenNumber, useSubmit } from "../ui/form";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Loaded } from "../ui/states";
import { Status } from "../ui/text";
import { toast } from "../ui/Toasts";

// `unit` is how many of the API's units make one of the form's.
const fields = [
  {
    name: "cpuCores",
    label: "CPU cores",
    hint: "The most that a sandbox can use at once. A fraction is allowed.",
    unit: 1,
    least: 0.01,
  },
  {
    name: "memoryMib",
    label: "Memory, in MiB",
    hint: "A command that needs more is ended.",
    unit: 1,
    least: 16,
  },
  {
    name: "sandboxTimeoutMs",
    label: "Timeout, in minutes",
    hint: "A sandbox that has run this long is saved and stopped.",
    unit: 60_000,
    least: 0.01,
  },
] as const;

function readChosen(): Promise<Settings> {
  return body(api().GET("/v1/settings", { params: { query: { onlyChosen: true } } }));
}

/** What the form does not have stays as it is, and so does what was not touched. */
async function save(form: FormData, shown: Settings): Promise<void> {
  const settings = await readChosen();
  for (const { name, unit } of fields.filter((field) => form.has(field.name))) {
    const given = givenNumber(form, name);
    const value = given === undefined || unit === 1 ? given : Math.round(given * unit);
    if (value !== shown[name]) settings[name] = value;
  }
  await api().PUT("/v1/settings", { body: settings });
  toast("Saved. New sandboxes get these settings.");
}

function notesOn({ name, capabilities: { settings } }: Provider): string[] {
  const lacks = (setting: string): boolean => !settings.includes(setting);
  const resources = [lacks("cpuCores") && "CPU", lacks("memoryMib") && "memory"].filter(Boolean);
  return [
    resources.length > 0 &&
      `The ${name} provider does not take ${resources.join(" and ")} from here: the deployment sets ${resources.length > 1 ? "them" : "it"}.`,
    lacks("sandboxTimeoutMs") &&
      `The ${name} provider does not take a timeout from here: the deployment sets it.`,
  ].filter((note) => note !== false);
}

function Limits({
  provider,
  chosen,
  resolved,
}: {
  provider: Provider;
  chosen: Settings;
  resolved: Settings;
}): ReactNode {
  const { isOperator } = useViewer();
  const { onSubmit, isBusy, failure } = useSubmit((form) => save(form, chosen));
  const honoured = fields.filter(({ name }) => provider.capabilities.settings.includes(name));
  const placeholderOf = (name: keyof Settings): string => {
    if (name === "sandboxTimeoutMs") return "None";
    // A vendor may have a size of its own for a sandbox that asks for none.
    return chosen[name] !== undefined || provider.capabilities.hosted
      ? "Default"
      : `${resolved[name]} by default`;
  };
  return (
    <form className="card stack" aria-label="Limits" onSubmit={onSubmit}>
      <h2>Limits</h2>
      {honoured.map(({ name, label, hint, unit, least }) => (
        <Field key={name} label={label} hint={hint}>
          <input
            name={name}
            type="number"
            min={least}
            step={name === "memoryMib" ? 1 : "any"}
            readOnly={!isOperator}
            defaultValue={chosen[name] && chosen[name] / unit}
            placeholder={placeholderOf(name)}
          />
        </Field>
      ))}
      {notesOn(provider).map((note) => (
        <Notice key={note}>{note}</Notice>
      ))}
      {failure}
      {honoured.length > 0 && (
        <div className="row">
          {isOperator && (
            <Button type="submit" look="primary" isBusy={isBusy}>
              Save
            </Button>
          )}
          <span className="muted">
            {isOperator
              ? "Sandboxes that exist keep theirs."
              : "Only the operator can change these."}
          </span>
        </div>
      )}
    </form>
  );
}

function ProviderCard({ provider, others }: { provider: Provider; others: string[] }): ReactNode {
  return (
    <section className="card stack" aria-label="Provider">
      <h2>Provider</h2>
      <div className="row">
        <strong className="large">{provider.name}</strong>
        <span className="pill">
          <Status tone={provider.available ? "good" : "bad"}>
            {provider.available ? "Available" : "Unavailable"}
          </Status>
        </span>
      </div>
      {provider.problem && <Notice tone="bad">{provider.problem}</Notice>}
      <p className="muted">
        It is chosen by <code>sandbox_provider</code> in berth.yaml, and cannot be switched here.
        {others.length > 0 && ` A sandbox may also ask for ${others.join(" or ")}.`}
      </p>
    </section>
  );
}

export function SandboxSettingsPage(): ReactNode {
  const providers = useProviders();
  const settings = useQuery({
    queryKey: ["settings"],
    queryFn: async () => ({
      chosen: await readChosen(),
      resolved: await body(api().GET("/v1/settings")),
    }),
  });
  return (
    <Page
      title="Sandbox settings"
      about="What a new sandbox gets, unless it asks for something else."
    >
      <Loaded query={providers}>
        {(all) =>
          all
            .filter((provider) => provider.default)
            .map((provider) => (
              <div key={provider.name} className="stack column">
                <ProviderCard
                  provider={provider}
                  others={all.filter((each) => each !== provider).map(({ name }) => name)}
                />
                <Loaded query={settings}>
                  {(loaded) => <Limits provider={provider} {...loaded} />}
                </Loaded>
              </div>
            ))
        }
      </Loaded>
    </Page>
  );
}
