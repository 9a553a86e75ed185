import { type ReactNode, useState } from "react";

import type { Egress } from "../api/types";
import { counted, listFrom } from "../text/format";
import { Field, textOf, verbatim } from "./form";

const modes = { off: "Off: no network", allow: "Only listed hosts", open: "The public internet" };

export function egressInWords({ mode, allow = [] }: Egress): string {
  return mode === "allow" ? counted(allow.length, "host") : mode === "open" ? "Open" : "Off";
}

/** Without a `current` grant, the choice may be left to the deployment. */
export function EgressFields({
  label,
  hint,
  current,
}: {
  label: string;
  hint?: string;
  current?: Egress;
}): ReactNode {
  const [mode, setMode] = useState<string>(current?.mode ?? "");
  return (
    <>
      <Field label={label} hint={hint}>
        <select name="egressMode" value={mode} onChange={(event) => setMode(event.target.value)}>
          {!current && <option value="">Default</option>}
          {Object.entries(modes).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      </Field>
      {(mode === "allow" || mode === "open") && (
        <Field
          label={mode === "allow" ? "Hosts" : "Private addresses besides"}
          hint="One on each line."
        >
          <textarea
            name="egressHosts"
            className="mono"
            rows={3}
            placeholder={mode === "allow" ? "example.com\n*.example.com:443" : "10.2.0.0/16"}
            defaultValue={current?.allow?.join("\n")}
            {...verbatim}
          />
        </Field>
      )}
    </>
  );
}

export function egressFrom(form: FormData): Egress | undefined {
  const mode = textOf(form, "egressMode");
  if (mode === "allow" || mode === "open")
    return { mode, allow: listFrom(textOf(form, "egressHosts")) };
  return mode === "off" ? { mode } : undefined;
}
