export const mib = 1024 * 1024;

export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const step = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const size = bytes / 1024 ** step;
  return `${Number(size.toFixed(size < 10 ? 1 : 0))} ${units[step] ?? ""}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))} s`;
  const pair = (whole: number, size: number, large: string, small: string): string =>
    `${Math.floor(whole / size)} ${large}${whole % size ? ` ${whole % size} ${small}` : ""}`;
  if (ms < 3_600_000) return pair(Math.round(ms / 1000), 60, "min", "s");
  if (ms < 86_400_000) return pair(Math.round(ms / 60_000), 60, "h", "min");
  return pair(Math.round(ms / 3_600_000), 24, "d", "h");
}

/** As `top` has it: one busy core is 100%. */
export function formatCores(cores: number): string {
  return `${Math.round(cores * 100)}%`;
}

export function formatRelative(thenMs: number, nowMs: number): string {
  const minutes = Math.round(Math.abs(nowMs - thenMs) / 60_000);
  if (minutes === 0) return "just now";
  const hours = Math.round(minutes / 60);
  const span =
    minutes < 60 ? `${minutes} min` : hours < 48 ? `${hours} h` : `${Math.round(hours / 24)} days`;
  return thenMs < nowMs ? `${span} ago` : `in ${span}`;
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

/** "not_granted" as "Not granted". */
export function inWords(code: string): string {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}

/** The items of a list that was typed with commas, spaces or new lines. */
export function listFrom(text: string): string[] {
  return text.split(/[\s,]+/).filter((item) => item !== "");
}
