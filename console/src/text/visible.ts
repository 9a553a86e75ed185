// What comes from a sandbox may be written to mislead its reader.

// Controls, direction marks, and what takes no room; but not a tab, nor what shapes an emoji.
const unseen =
  /(?!\t|(?<=\p{Extended_Pictographic})\ufe0f|(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)\u200d\p{Extended_Pictographic})[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** One line in which every character shows. */
export function visible(text: string): string {
  return text.replace(unseen, (character) => {
    const code = character.codePointAt(0) ?? 0;
    if (character === "\n") return "\\n";
    if (character === "\r") return "\\r";
    const isByte = code < 0x80 || (code >= 0xdc80 && code <= 0xdcff);
    return isByte
      ? `\\x${(code & 0xff).toString(16).padStart(2, "0")}`
      : `\\u{${code.toString(16)}}`;
  });
}

export function visibleLines(text: string): string {
  return text.split("\n").map(visible).join("\n");
}

const terminalCodes =
  // eslint-disable-next-line no-control-regex -- These are what it is to find.
  /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|[=>78])/g;

/** A program's output without its colours, and with only the last state of each progress bar. */
export function plainOutput(output: string): string {
  const lastDrawn = (line: string): string =>
    line.split("\r").findLast((part) => part !== "") ?? "";
  return output.replace(terminalCodes, "").split("\n").map(lastDrawn).map(visible).join("\n");
}
