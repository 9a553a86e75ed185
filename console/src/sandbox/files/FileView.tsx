import { useQuery } from "@tanstack/react-query";
import { Download, FileIcon } from "lucide-react";
import type { ReactNode } from "react";

import { onlyWhenAsked } from "../../api/cache";
import { formatBytes } from "../../text/format";
import { Empty, Loaded } from "../../ui/states";
import { type Place, downloadOf, mostEdited, readText } from "./access";
import { useDraft } from "./drafts";
import { Editor } from "./Editor";
import { Trail } from "./Trail";

export function FileView({ place, size }: { place: Place; size: number }): ReactNode {
  const content = useQuery({
    queryKey: ["files", place.sandbox.id, place.path, "content"],
    queryFn: async () => (size > mostEdited ? null : readText(place)),
    ...onlyWhenAsked,
  });
  const hasDraft = useDraft(place) !== undefined;
  const download = (
    <a className="button" {...downloadOf(place, false)}>
      <Download />
      Download
    </a>
  );
  if (typeof content.data === "string" || (hasDraft && !content.isPending))
    return <Editor place={place} stored={content.data ?? ""} tools={download} />;
  return (
    <>
      <div className="toolbar">
        <Trail place={place} />
      </div>
      <Loaded query={content}>
        {() => (
          <Empty icon={FileIcon} title={`A file of ${formatBytes(size)}`} action={download}>
            The console shows UTF-8 text of up to {formatBytes(mostEdited)}.
          </Empty>
        )}
      </Loaded>
    </>
  );
}
