// The calls that the file pages make.
import { cache } from "../../api/cache";
import { api, firstBytes, hasCode, linkTo } from "../../api/client";
import type { Sandbox } from "../../api/types";
import { sandboxHref } from "../../app/router";
import { mib } from "../../text/format";

export const mostEdited = mib;

export interface Place {
  sandbox: Sandbox;
  /** Absolute. */
  path: string;
}

export function within({ sandbox, path }: Place, name: string): Place {
  return { sandbox, path: `${path === "/" ? "" : path}/${name}` };
}

export function nameOf({ path }: Place): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function hrefOf({ sandbox, path }: Place): string {
  return sandboxHref(sandbox.owner, sandbox.name, "files", { path });
}

export function paramsOf({ sandbox, path }: Place): {
  path: { name: string };
  query: { path: string };
} {
  return { path: { name: sandbox.name }, query: { path } };
}

/** The attributes of a link that saves a file, or a folder as a tar. */
export function downloadOf(place: Place, isFolder: boolean): { href: string; download: string } {
  const { path, query } = paramsOf(place);
  const route = isFolder ? "/v1/sandboxes/{name}/files/archive" : "/v1/sandboxes/{name}/files";
  return {
    href: linkTo(place.sandbox.owner, route, path, query),
    download: isFolder ? `${nameOf(place) || "root"}.tar` : nameOf(place),
  };
}

/** Null if it is too large, or is not text. A byte order mark stays in it. */
export async function readText(place: Place): Promise<string | null> {
  const call = api(place.sandbox.owner).GET("/v1/sandboxes/{name}/files", {
    params: paramsOf(place),
    parseAs: "stream",
  });
  const { bytes, isCut } = await firstBytes(call, mostEdited);
  if (isCut || bytes.includes(0)) return null;
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

export async function write(place: Place, content: Blob): Promise<void> {
  await api(place.sandbox.owner).PUT("/v1/sandboxes/{name}/files", {
    params: paramsOf(place),
    headers: { "Content-Type": "application/octet-stream" },
    body: content,
    bodySerializer: (blob: unknown) => blob,
  });
}

export async function exists(place: Place): Promise<boolean> {
  try {
    await api(place.sandbox.owner).GET("/v1/sandboxes/{name}/files/stat", {
      params: paramsOf(place),
    });
    return true;
  } catch (error) {
    if (hasCode(error, "file_not_found")) return false;
    throw error;
  }
}

export function refreshFiles(): Promise<void> {
  return cache.invalidateQueries({ queryKey: ["files"] });
}
