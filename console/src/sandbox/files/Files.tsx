import { useQuery } from "@tanstack/react-query";
import { FileQuestion } from "lucide-react";
import type { ReactNode } from "react";

import { onlyWhenAsked } from "../../api/cache";
import { api, body } from "../../api/client";
import type { Sandbox } from "../../api/types";
import { useRoute } from "../../app/router";
import { visible } from "../../text/visible";
import { Notice } from "../../ui/Notice";
import { Empty, Loaded } from "../../ui/states";
import { type Place, hrefOf, paramsOf } from "./access";
import { useDraft, useDraftPaths } from "./drafts";
import { Editor } from "./Editor";
import { FileView } from "./FileView";
import { Folder } from "./Folder";
import { Trail } from "./Trail";

function Entry({ place }: { place: Place }): ReactNode {
  const { path, query } = paramsOf(place);
  const entry = useQuery({
    queryKey: ["files", place.sandbox.id, place.path, "stat"],
    queryFn: () =>
      body(
        api(place.sandbox.owner).GET("/v1/sandboxes/{name}/files/stat", {
          params: { path, query: { ...query, follow: true } },
        }),
      ),
    ...onlyWhenAsked,
  });
  const hasDraft = useDraft(place) !== undefined;
  const found = entry.error ? undefined : entry.data;
  if (found?.type === "file") return <FileView place={place} size={found.size} />;
  if (hasDraft && !entry.isPending) return <Editor place={place} stored="" />;
  if (found?.type === "directory") return <Folder place={place} />;
  return (
    <>
      <div className="toolbar">
        <Trail place={place} />
      </div>
      <Loaded query={entry}>
        {() => <Empty icon={FileQuestion} title="This is a socket, a pipe or a device" />}
      </Loaded>
    </>
  );
}

export function Files({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const path = useRoute().query.path ?? sandbox.workingDirectory;
  const unsaved = useDraftPaths(sandbox).filter((each) => each !== path);
  return (
    <>
      {unsaved.map((each) => (
        <Notice key={each} tone="warning">
          You have not saved <a href={hrefOf({ sandbox, path: each })}>{visible(each)}</a>.
        </Notice>
      ))}
      <Entry key={path} place={{ sandbox, path }} />
    </>
  );
}
