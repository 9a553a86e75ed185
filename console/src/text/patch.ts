import { percentDecode } from "./bytes";

export interface PatchLine {
  kind: "added" | "removed" | "context" | "hunk" | "remark";
  text: string;
  before?: number;
  after?: number;
}

export interface FilePatch {
  path: string;
  change: "added" | "removed" | "modified";
  /** What lines cannot show, such as a change of mode. */
  remarks: string[];
  /** Whether it has content that its lines do not show as it is. */
  isOpaque: boolean;
  lines: PatchLine[];
  added: number;
  removed: number;
}

/** From `diff --git a/PATH b/PATH`. A path with a space or an odd byte is quoted, with octal escapes. */
function pathIn(header: string): string {
  const quoted = /^diff --git "a\/([^"]*)"/.exec(header)?.[1];
  if (quoted === undefined) return /^diff --git a\/(\S*)/.exec(header)?.[1] ?? header;
  const asPercent = (_: string, octal: string): string =>
    `%${parseInt(octal, 8).toString(16).padStart(2, "0")}`;
  return percentDecode(quoted.replaceAll("%", "%25").replace(/\\([0-7]{3})/g, asPercent));
}

function readHeader(file: FilePatch, line: string, previous: string): void {
  const mode = line.slice(-6);
  if (line.startsWith("new file mode ")) {
    file.change = "added";
    if (mode === "120000") file.remarks.push("Symbolic link");
    else if (mode !== "100644") file.remarks.push(`Mode ${mode.slice(2)}`);
  } else if (line.startsWith("deleted file mode ")) {
    file.change = "removed";
  } else if (line.startsWith("new mode ")) {
    file.remarks.push(`Mode ${previous.slice(-4)} → ${mode.slice(2)}`);
  } else if (line.startsWith("Binary files ")) {
    file.remarks.push("Binary, or over 4 MiB");
    file.isOpaque = file.change !== "removed";
  }
}

/** Reads the patches that the broker writes. */
export function parsePatch(patch: string): FilePatch[] {
  const files: FilePatch[] = [];
  let [before, after, previous] = [0, 0, ""];
  for (const line of patch.split("\n")) {
    const file = files.at(-1);
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (line.startsWith("diff --git ")) {
      files.push({
        path: pathIn(line),
        change: "modified",
        remarks: [],
        isOpaque: false,
        lines: [],
        added: 0,
        removed: 0,
      });
    } else if (!file || line === "") {
      continue;
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text: line });
    } else if (file.lines.length === 0) {
      readHeader(file, line, previous);
    } else if (line.startsWith("+")) {
      file.added += 1;
      file.isOpaque ||= text.includes("\ufffd");
      file.lines.push({ kind: "added", text, after: after++ });
    } else if (line.startsWith("-")) {
      file.removed += 1;
      file.lines.push({ kind: "removed", text, before: before++ });
    } else if (line.startsWith("\\")) {
      file.lines.push({ kind: "remark", text: text.trim() });
    } else {
      file.lines.push({ kind: "context", text, before: before++, after: after++ });
    }
    previous = line;
  }
  return files;
}
