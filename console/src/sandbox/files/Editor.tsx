import { RefreshCw, Save } from "lucide-react";
import { type ReactNode, useEffect, useMemo, useRef } from "react";

import { hasCode } from "../../api/client";
import { visible } from "../../text/visible";
import { Button } from "../../ui/Button";
import { confirmFirst } from "../../ui/Dialog";
import { verbatim } from "../../ui/form";
import { Notice } from "../../ui/Notice";
import { type Place, nameOf, readText, refreshFiles, write } from "./access";
import { type Draft, draftOf, setDraft, useDraft } from "./drafts";
import { Trail } from "./Trail";

// A text area has only LF. The file keeps its own line ends, and its byte order mark.
function asShown(stored: string): string {
  return stored.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
}

function asStored(shown: string, like: string): string {
  return (
    (like.startsWith("\ufeff") ? "\ufeff" : "") +
    (like.includes("\r\n") ? shown.replaceAll("\n", "\r\n") : shown)
  );
}

async function save(place: Place, draft: Draft): Promise<void> {
  const content = asStored(draft.typed, draft.base);
  const overwrite = async (): Promise<void> => {
    await write(place, new Blob([content]));
    await refreshFiles();
    const typed = draftOf(place)?.typed ?? asShown(draft.base);
    setDraft(place, typed === draft.typed ? undefined : { base: content, typed });
  };
  const present = await readText(place).catch((error: unknown) => {
    if (hasCode(error, "file_not_found")) return null;
    throw error;
  });
  if (present === draft.base) return overwrite();
  const warning =
    "It was changed or removed in the sandbox while you were editing. Saving puts your text in place of that.";
  confirmFirst(`Overwrite ${visible(nameOf(place))}?`, "Overwrite", warning, overwrite);
}

export function Editor({
  place,
  stored,
  tools,
}: {
  place: Place;
  stored: string;
  tools?: ReactNode;
}): ReactNode {
  const draft = useDraft(place);
  const base = draft?.base ?? stored;
  const unchanged = useMemo(() => asShown(base), [base]);
  const isMixed = useMemo(() => asStored(unchanged, base) !== base, [unchanged, base]);
  const text = draft?.typed ?? unchanged;
  const lineCount = text.split("\n").length;
  const numbers = useMemo(
    () => Array.from({ length: lineCount }, (_, index) => index + 1).join("\n"),
    [lineCount],
  );
  const gutter = useRef<HTMLPreElement>(null);
  const saveButton = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      saveButton.current?.click();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  const discard = (): Promise<void> => {
    setDraft(place);
    return refreshFiles();
  };
  return (
    <>
      <div className="toolbar">
        <Trail place={place} />
        <div className="row end">
          <span className="muted" role="status">
            {draft && "Unsaved changes"}
          </span>
          {draft && (
            <Button look="quiet" action={discard}>
              Discard
            </Button>
          )}
          {!draft && <Button look="quiet" icon={RefreshCw} label="Refresh" action={refreshFiles} />}
          {tools}
          <Button
            ref={saveButton}
            look="primary"
            icon={Save}
            disabled={!draft}
            action={async () => draft && save(place, draft)}
          >
            Save
          </Button>
        </div>
      </div>
      {isMixed && (
        <Notice>
          This file mixes kinds of line end, which saving would change, so it is read-only here.
        </Notice>
      )}
      <div className="editor">
        <pre ref={gutter} aria-hidden>
          {numbers}
        </pre>
        <textarea
          aria-label={`Contents of ${visible(nameOf(place))}`}
          wrap="off"
          readOnly={isMixed}
          value={text}
          onChange={({ target: { value } }) =>
            setDraft(place, value === unchanged ? undefined : { base, typed: value })
          }
          onScroll={({ currentTarget }) =>
            gutter.current?.scrollTo({ top: currentTarget.scrollTop })
          }
          {...verbatim}
        />
      </div>
    </>
  );
}
