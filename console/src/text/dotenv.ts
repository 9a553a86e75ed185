export interface Dotenv {
  values: Map<string, string>;
  /** Each names a line, and never repeats it, since it may hold a secret. */
  problems: string[];
}

const assignment = /(?:export[ \t]+)?([^\s=]+)[ \t]*=/y;
const quotedValue = /[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`)[ \t]*(?:#[^\n]*)?(?=\n|$)/sy;
const escapes: Record<string, string> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\", $: "$" };

function matchAt(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

/** Reads a .env file. Nothing in a value is expanded, and a name's last value holds. */
export function parseDotenv(pasted: string): Dotenv {
  const text = pasted.replace(/\r\n?/g, "\n");
  const result: Dotenv = { values: new Map(), problems: [] };
  const restOfLine = (index: number): string => matchAt(/[^\n]*/y, text, index)?.[0] ?? "";

  // Returns where the entry ends, which for a quoted value may be lines further on.
  const readEntry = (start: number, complain: (problem: string) => void): number => {
    const line = restOfLine(start);
    const lineEnd = start + line.length;
    if (/^\s*(#|$)/.test(line)) return lineEnd;
    const head = matchAt(assignment, text, lineEnd - line.trimStart().length);
    const name = head?.[1];
    if (!head || !name) {
      complain("expected NAME=value. A value of several lines needs quotes");
      return lineEnd;
    }
    const valueStart = head.index + head[0].length;
    const quoted = matchAt(quotedValue, text, valueStart);
    const bare = restOfLine(valueStart);
    if (!/^[A-Za-z_]\w{0,127}$/.test(name)) {
      complain("a name has up to 128 letters, digits and _, and does not begin with a digit");
    } else if (quoted) {
      const unescaped = quoted[1]?.replace(
        /\\(.)/g,
        (all, letter: string) => escapes[letter] ?? all,
      );
      result.values.set(name, unescaped ?? quoted[2] ?? quoted[3] ?? "");
    } else if (/^\s*["'`]/.test(bare)) {
      complain(`the quote that opens the value of ${name} does not close at its end`);
    } else {
      result.values.set(name, bare.replace(/\s#.*/s, "").trim());
    }
    return quoted ? valueStart + quoted[0].length : lineEnd;
  };

  for (let start = 0, number = 1; start < text.length;) {
    const end = readEntry(start, (problem) => result.problems.push(`Line ${number}: ${problem}.`));
    number += text.slice(start, end).split("\n").length;
    start = end + 1;
  }
  return result;
}
