import { useQuery } from "@tanstack/react-query";
import { FileQuestion } from "lucide-react";
import type { ReactNode } from "react";

import { onlyWhenAsked } from "../../api/cache";
import { api, body } from "../../api/client";
import type { Sandbox } from "../../api/types";
import { useRoute } from "../../app/router";
import { Empty, Loaded } from "../../ui/states";
import { type Place, paramsOf } from "./access";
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
  if (entry.data?.type === "directory") return <Folder place={place} />;
  if (entry.data?.type === "file") return <FileView place={place} size={entry.data.size} />;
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
  return <Entry key={path} place={{ sandbox, path }} />;
}
