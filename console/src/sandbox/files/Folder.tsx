import { useQuery } from "@tanstack/react-query";
import {
  Download,
  FileIcon,
  FilePlus,
  FileQuestion,
  FolderIcon,
  FolderOpen,
  FolderPlus,
  Link2,
  RefreshCw,
  Trash2,
  Upload,
} from "lucide-react";
import { type DragEvent, type ReactNode, useRef, useState } from "react";

import { onlyWhenAsked } from "../../api/cache";
import { api, everyItem } from "../../api/client";
import type { FileEntry } from "../../api/types";
import { exactText } from "../../text/bytes";
import { formatBytes } from "../../text/format";
import { visible } from "../../text/visible";
import { Button, perform } from "../../ui/Button";
import { Empty, Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { MutedTime } from "../../ui/text";
import { toast } from "../../ui/Toasts";
import { type Place, downloadOf, hrefOf, paramsOf, within } from "./access";
import { askToDelete, askToMake, upload } from "./changes";
import { Trail } from "./Trail";

const icons = { directory: FolderIcon, file: FileIcon, symlink: Link2, other: FileQuestion };

/** Folders first, and with the exact names. */
async function list(folder: Place): Promise<FileEntry[]> {
  const { path, query } = paramsOf(folder);
  const entries = await everyItem((cursor) =>
    api(folder.sandbox.owner).GET("/v1/sandboxes/{name}/files/list", {
      params: { path, query: { ...query, cursor } },
    }),
  );
  const rank = ({ type }: FileEntry): number => (type === "directory" ? 0 : 1);
  return entries
    .map((entry) => ({ ...entry, name: exactText(entry.name, entry.nameBase64) }))
    .sort((one, other) => rank(one) - rank(other));
}

function columnsOf(folder: Place): Column<FileEntry>[] {
  return [
    {
      title: "Name",
      cell: ({ name, type, target }) => {
        const Icon = icons[type];
        return (
          <span className="named">
            <Icon className={type === "directory" ? "accent-text" : "muted"} />
            <a href={hrefOf(within(folder, name))} title={visible(name)}>
              {visible(name)}
            </a>
            {target !== undefined && <span className="muted clipped">→ {visible(target)}</span>}
          </span>
        );
      },
    },
    {
      title: "Size",
      width: 6,
      align: "end",
      cell: ({ type, size }) => type === "file" && formatBytes(size),
    },
    {
      title: "Mode",
      width: 5,
      align: "end",
      cell: ({ mode }) => <span className="mono muted">{mode}</span>,
    },
    {
      title: "Modified",
      width: 8.5,
      align: "end",
      cell: ({ modifiedAt }) => <MutedTime at={modifiedAt} />,
    },
    {
      title: "Actions",
      width: 5.5,
      align: "controls",
      cell: ({ name, type }) => (
        <>
          {(type === "file" || type === "directory") && (
            <a
              className="button quiet square"
              aria-label={`Download ${visible(name)}`}
              title="Download"
              {...downloadOf(within(folder, name), type === "directory")}
            >
              <Download />
            </a>
          )}
          <Button
            look="quiet"
            icon={Trash2}
            label={`Delete ${visible(name)}`}
            onClick={() => askToDelete(within(folder, name), type === "directory")}
          />
        </>
      ),
    },
  ];
}

export function Folder({ place }: { place: Place }): ReactNode {
  const entries = useQuery({
    queryKey: ["files", place.sandbox.id, place.path, "list"],
    queryFn: () => list(place),
    ...onlyWhenAsked,
  });
  const chooser = useRef<HTMLInputElement>(null);
  const [uploads, setUploads] = useState(0);
  const [isDraggedOver, setDraggedOver] = useState(false);
  const take = (files: FileList | null): void => {
    const chosen = [...(files ?? [])];
    if (chosen.length === 0) return;
    setUploads((count) => count + 1);
    void perform(() => upload(place, chosen)).then(() => setUploads((count) => count - 1));
  };
  const onDrag = (event: DragEvent): void => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setDraggedOver(event.type === "dragover");
    if (event.type !== "drop") return;
    const hasFolder = [...event.dataTransfer.items].some(
      (item) => item.webkitGetAsEntry()?.isDirectory,
    );
    if (hasFolder) toast("Only files can be dropped here. `berth cp` copies a folder.", "warning");
    else take(event.dataTransfer.files);
  };
  return (
    <div
      className={isDraggedOver ? "drop-zone ready" : "drop-zone"}
      onDragOver={onDrag}
      onDragLeave={onDrag}
      onDrop={onDrag}
    >
      <div className="toolbar">
        <Trail place={place} />
        <div className="row end">
          <Button
            look="quiet"
            icon={RefreshCw}
            label="Refresh"
            isBusy={entries.isFetching}
            onClick={() => void entries.refetch()}
          />
          <Button
            look="quiet"
            icon={FolderPlus}
            label="New folder"
            onClick={() => askToMake(place, "folder")}
          />
          <Button
            look="quiet"
            icon={FilePlus}
            label="New file"
            onClick={() => askToMake(place, "file")}
          />
          <Button icon={Upload} isBusy={uploads > 0} onClick={() => chooser.current?.click()}>
            {uploads ? "Uploading…" : "Upload"}
          </Button>
          <input
            ref={chooser}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              take(target.files);
              target.value = ""; // Or the same file could not be chosen twice.
            }}
          />
        </div>
      </div>
      <Loaded query={entries}>
        {(rows) =>
          rows.length ? (
            <Table
              label="Files"
              rows={rows}
              columns={columnsOf(place)}
              keyOf={({ name }) => name}
            />
          ) : (
            <Empty icon={FolderOpen} title="This folder is empty">
              Drop files here to upload them.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}
