import { useQuery } from "@tanstack/react-query";
import { Equal } from "lucide-react";
import type { ReactNode } from "react";

import { onlyWhenAsked } from "../api/cache";
import { firstBytes } from "../api/client";
import { counted, formatBytes, inWords, mib } from "../text/format";
import { type FilePatch, parsePatch } from "../text/patch";
import { visible } from "../text/visible";
import { Fold } from "../ui/Fold";
import { Notice } from "../ui/Notice";
import { Empty, Loaded } from "../ui/states";
import { Tag } from "../ui/text";

const mostRead = 2 * mib;
const mostFiles = 1000;
const mostLinesOfFile = 5000;
const mostLinesUnfolded = 2000;

const signs = { added: "+", removed: "−", context: "", hunk: "", remark: "" };

interface Patch {
  files: FilePatch[];
  isCut: boolean;
}

async function readPatch(call: Promise<{ response: Response }>): Promise<Patch> {
  const { bytes, isCut } = await firstBytes(call, mostRead);
  const files = parsePatch(new TextDecoder().decode(bytes));
  const isLong =
    files.length > mostFiles || files.some(({ lines }) => lines.length > mostLinesOfFile);
  return { files: files.slice(0, mostFiles), isCut: isCut || isLong };
}

function Counts({ added, removed }: { added: number; removed: number }): ReactNode {
  return (
    <span className="counts mono">
      <span className="good-text">+{added}</span> <span className="bad-text">−{removed}</span>
    </span>
  );
}

function Lines({ file }: { file: FilePatch }): ReactNode {
  if (file.lines.length === 0) return <p className="muted">No lines differ that can be shown.</p>;
  const isCrlf = file.lines.every(
    ({ kind, text }) => kind === "hunk" || kind === "remark" || text.endsWith("\r"),
  );
  return (
    <table className="diff" aria-label={`Changes to ${visible(file.path)}`}>
      <tbody>
        {file.lines.slice(0, mostLinesOfFile).map(({ kind, text, before, after }, index) => (
          <tr key={index} className={kind}>
            <td>{before}</td>
            <td>{after}</td>
            <td>{signs[kind]}</td>
            <td>{visible(isCrlf ? text.replace(/\r$/, "") : text)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** As many of the first as the page can draw quickly. */
function unfoldedOf(files: FilePatch[]): Set<FilePatch> {
  const unfolded = new Set<FilePatch>();
  let room = mostLinesUnfolded;
  for (const file of files) {
    if (file.lines.length === 0 || file.lines.length > room) continue;
    unfolded.add(file);
    room -= file.lines.length + 10;
  }
  return unfolded;
}

function Files({ patch: { files, isCut }, link }: { patch: Patch; link: string }): ReactNode {
  const total = (name: "added" | "removed"): number =>
    files.reduce((sum, file) => sum + file[name], 0);
  const unfolded = unfoldedOf(files);
  return (
    <>
      <div className="row">
        <span>{counted(files.length, "file")} changed</span>
        <Counts added={total("added")} removed={total("removed")} />
        <a className="end" href={link} download="changes.patch">
          Download the patch
        </a>
      </div>
      {isCut && (
        <Notice tone="warning">
          {`This is not all of it: the console shows ${formatBytes(mostRead)}, ${counted(mostFiles, "file")}, and ${counted(mostLinesOfFile, "line")} of each. The patch has the rest.`}
        </Notice>
      )}
      {files.map((file) => (
        <div key={`${file.change} ${file.path}`} className="folds patch">
          <Fold
            startsOpen={unfolded.has(file)}
            summary={
              <>
                <span className="mono grow">{visible(file.path)}</span>
                {[
                  ...(file.change === "modified" ? [] : [inWords(file.change)]),
                  ...file.remarks,
                ].map((text) => (
                  <Tag key={text}>{text}</Tag>
                ))}
                {file.lines.length > 0 && <Counts added={file.added} removed={file.removed} />}
              </>
            }
          >
            <Lines file={file} />
          </Fold>
        </div>
      ))}
    </>
  );
}

interface DiffProps {
  /** Downloads the patch that `fetch` streams. */
  link: string;
  fetch: (signal: AbortSignal) => Promise<{ response: Response }>;
  /** What follows it once it has loaded. It is told whether every change is shown. */
  children?: (isWhole: boolean) => ReactNode;
}

export function Diff({ link, fetch, children }: DiffProps): ReactNode {
  const query = useQuery({
    queryKey: ["patch", link],
    queryFn: ({ signal }) => readPatch(fetch(signal)),
    ...onlyWhenAsked,
  });
  return (
    <Loaded query={query}>
      {(patch) => (
        <>
          {patch.files.length ? (
            <Files key={link} patch={patch} link={link} />
          ) : (
            <Empty icon={Equal} title="No file differs">
              Only times, folders or pipes have changed, if anything has.
            </Empty>
          )}
          {children?.(!patch.isCut && !patch.files.some(({ isOpaque }) => isOpaque))}
        </>
      )}
    </Loaded>
  );
}
