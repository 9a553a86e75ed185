// What can be done to a folder, with the questions that go before.
import { api, messageOf } from "../../api/client";
import { navigate } from "../../app/router";
import { counted } from "../../text/format";
import { visible } from "../../text/visible";
import { Dialog, confirmFirst, showDialog } from "../../ui/Dialog";
import { Field, textOf, verbatim } from "../../ui/form";
import { toast } from "../../ui/Toasts";
import { forEachOf } from "../../waiting";
import {
  type Place,
  exists,
  hrefOf,
  nameOf,
  paramsOf,
  refreshFiles,
  within,
  write,
} from "./access";

async function send(folder: Place, files: File[]): Promise<void> {
  const failures = await forEachOf(files, (file) => write(within(folder, file.name), file));
  await refreshFiles();
  if (failures[0]) {
    const others = failures.length > 1 ? `, and nor were ${failures.length - 1} more` : "";
    throw new Error(
      `${failures[0].item.name} was not uploaded${others}: ${messageOf(failures[0].error)}`,
    );
  }
  toast(`Uploaded ${counted(files.length, "file")}.`);
}

export async function upload(folder: Place, files: File[]): Promise<void> {
  const taken: string[] = [];
  for (const { name } of files) {
    if (await exists(within(folder, name))) taken.push(visible(name));
  }
  if (taken.length === 0) return send(folder, files);
  const warning = `This folder has ${taken.join(", ")} already.`;
  confirmFirst(`Replace ${counted(taken.length, "file")}?`, "Replace", warning, () =>
    send(folder, files),
  );
}

export function askToMake(folder: Place, kind: "file" | "folder"): void {
  const run = async (form: FormData): Promise<void> => {
    const name = textOf(form, "name");
    if (/^\.{0,2}$|\//.test(name))
      throw new Error("A name has no slash, and is not empty, . or ..");
    const place = within(folder, name);
    if (await exists(place))
      throw new Error(`There is a ${nameOf(place)} here already; choose another name.`);
    if (kind === "file") await write(place, new Blob());
    else
      await api(place.sandbox.owner).POST("/v1/sandboxes/{name}/files/mkdir", {
        params: paramsOf(place),
      });
    navigate(hrefOf(place));
  };
  showDialog(
    <Dialog title={`New ${kind}`} submit={{ label: "Create", run }}>
      <Field label="Name">
        <input name="name" className="mono" required {...verbatim} />
      </Field>
    </Dialog>,
  );
}

export function askToDelete(place: Place, isFolder: boolean): void {
  const { path, query } = paramsOf(place);
  const warning = `${isFolder ? "The folder goes with all that is in it" : "The file goes"}. Only what is in a saved version can be brought back.`;
  confirmFirst(`Delete ${visible(nameOf(place))}?`, "Delete", warning, async () => {
    await api(place.sandbox.owner).DELETE("/v1/sandboxes/{name}/files", {
      params: { path, query: { ...query, recursive: isFolder } },
    });
    await refreshFiles();
  });
}
