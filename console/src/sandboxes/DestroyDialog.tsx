import { type ReactNode, useState } from "react";

import { api, hasCode, messageOf } from "../api/client";
import { useViewer } from "../api/session";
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
  const [gone, setGone] = useState(0);
  const only = left.length === 1 ? left[0] : undefined;
  const viewer = useViewer();
  const fullName = ({ owner, name }: Sandbox): string =>
    owner === viewer.name ? name : `${owner}/${name}`;
  const subject = only ? fullName(only) : counted(left.length, "sandbox", "sandboxes");
  const kept = left.flatMap((each) =>
    each.workspace && !each.privateWorkspace ? [each.workspace] : [],
  );

  const run = async (form: FormData): Promise<void> => {
    const failures = await forEachOf(left, async (sandbox) => {
      await destroy(sandbox, form.has("force"));
      setGone((count) => count + 1);
    });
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
      {!only && <Tags of={someOf(left.map(fullName))} />}
      {kept.length > 0 && (
        <p className="muted">
          A named workspace is kept, and its writer&apos;s changes are saved first:{" "}
          <Tags of={someOf([...new Set(kept)])} />
        </p>
      )}
      {gone > 0 && sandboxes.length > 1 && (
        <p className="muted">
          {gone} of {sandboxes.length} are gone.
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
