import { type ReactNode, useState } from "react";

import { api, hasCode, messageOf } from "../api/client";
import type { Sandbox } from "../api/types";
import { counted } from "../text/format";
import { Dialog } from "../ui/Dialog";
import { Tags } from "../ui/text";
import { toast, toastNotes } from "../ui/Toasts";
import { forEachOf } from "../waiting";

const mostNamed = 12;

async function destroy({ owner, name, id }: Sandbox, force: boolean): Promise<void> {
  const path = { name };
  try {
    // An agent may have made another of this name since the question was put.
    const { data: present } = await api(owner).GET("/v1/sandboxes/{name}", { params: { path } });
    if (present?.id !== id) return;
    const { data } = await api(owner).DELETE("/v1/sandboxes/{name}", {
      params: { path, query: { force } },
    });
    toastNotes(name, data?.notes);
  } catch (error) {
    if (!hasCode(error, "sandbox_not_found")) throw error;
  }
}

function someOf(names: string[]): string[] {
  return names.length > mostNamed
    ? [...names.slice(0, mostNamed), `and ${names.length - mostNamed} more`]
    : names;
}

export function DestroyDialog({
  sandboxes,
  onDestroyed,
}: {
  sandboxes: Sandbox[];
  onDestroyed?: () => void;
}): ReactNode {
  const [left, setLeft] = useState(sandboxes);
  const only = left.length === 1 ? left[0] : undefined;
  const subject = only?.name ?? counted(left.length, "sandbox", "sandboxes");
  const kept = left.flatMap((each) =>
    each.workspace && !each.privateWorkspace ? [each.workspace] : [],
  );

  const run = async (form: FormData): Promise<void> => {
    const failures = await forEachOf(left, (sandbox) => destroy(sandbox, form.has("force")));
    if (failures[0]) {
      setLeft(failures.map(({ item }) => item));
      throw new Error(`${failures[0].item.name} is still there: ${messageOf(failures[0].error)}`);
    }
    toast(`Destroyed ${subject}.`);
    onDestroyed?.();
  };
  return (
    <Dialog title={`Destroy ${subject}?`} submit={{ label: "Destroy", isDangerous: true, run }}>
      <p>
        <strong>{only ? "Its" : "Their"} files go for good</strong>, with {only ? "its" : "their"}{" "}
        processes, private versions and snapshots. This cannot be undone.
      </p>
      {!only && <Tags of={someOf([...new Set(left.map(({ name }) => name))])} />}
      {kept.length > 0 && (
        <p className="muted">
          A named workspace is kept, and its writer&apos;s changes are saved first:{" "}
          <Tags of={someOf([...new Set(kept)])} />
        </p>
      )}
      {left !== sandboxes && (
        <label className="check">
          <input type="checkbox" name="force" />
          Destroy it even if its changes cannot be saved
        </label>
      )}
    </Dialog>
  );
}
