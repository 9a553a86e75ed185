import type { ReactNode } from "react";

import { api, body } from "../api/client";
import { useCapabilities } from "../api/queries";
import type { Sandbox } from "../api/types";
import { sandboxHref } from "../app/router";
import { counted, listFrom } from "../text/format";
import { Dialog } from "../ui/Dialog";
import { Field, textOf, verbatim } from "../ui/form";
import { Notice } from "../ui/Notice";
import { toast } from "../ui/Toasts";
import { isAwake } from "./state";

export function ForkDialog({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const { owner, name, provider } = sandbox;
  const stopsIt = useCapabilities(provider)?.snapshotStopsMachine === true && isAwake(sandbox);
  const run = async (form: FormData): Promise<void> => {
    const names = listFrom(textOf(form, "names"));
    const { items } = await body(
      api(owner).POST("/v1/sandboxes/{name}/fork", { params: { path: { name } }, body: { names } }),
    );
    const first = items[0]?.name ?? "";
    toast(`Made ${counted(items.length, "fork")} of ${name}.`, "good", {
      href: sandboxHref(owner, first),
      text: `Open ${first}`,
    });
  };
  return (
    <Dialog title={`Fork ${name}`} submit={{ label: "Fork", run }}>
      <p className="muted">A fork gets its settings, and its files as they are now.</p>
      <Field label="Names" hint="One for each fork, with spaces between.">
        <input name="names" required defaultValue={`${name.slice(0, 58)}-fork`} {...verbatim} />
      </Field>
      {stopsIt && (
        <Notice tone="warning">{`On ${provider}, this stops ${name} and ends its processes.`}</Notice>
      )}
    </Dialog>
  );
}
