import createClient, { type Client, type Middleware } from "openapi-fetch";

import { type Query, queryString } from "../text/bytes";
import type { paths } from "./schema";
import { currentSession, session } from "./session";
import type { Problem } from "./types";

const baseUrl = new URL("..", location.href).href.slice(0, -1);
const csrfHeader = "Berth-Csrf-Token";

export class ApiError extends Error {
  readonly code: Problem["code"] | "unreachable";
  /** 0 if nothing answered. */
  readonly status: number;

  constructor(code: ApiError["code"], status: number, message: string) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

export function hasCode(error: unknown, ...codes: ApiError["code"][]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const asSession: Middleware = {
  onRequest({ request }) {
    request.headers.set(csrfHeader, currentSession()?.csrfToken ?? "");
  },
  async onResponse({ request, response, schemaPath }) {
    if (response.ok) return;
    const isSignIn = schemaPath === "/v1/session" && request.method === "POST";
    const isOurs = request.headers.get(csrfHeader) === currentSession()?.csrfToken;
    if (response.status === 401 && isOurs && !isSignIn) session.set("ended");
    const problem = (await response.json().catch(() => null)) as Partial<Problem> | null;
    if (problem?.code && problem.detail)
      throw new ApiError(problem.code, response.status, problem.detail);
    throw new ApiError(
      "unreachable",
      response.status,
      `A proxy answered ${response.status} in place of the broker.`,
    );
  },
  onError({ request }) {
    if (request.signal.aborted) return;
    return new ApiError(
      "unreachable",
      0,
      "The broker does not answer. Check that berthd is running.",
    );
  },
};

/** Calls about the things of `owner`, or by default the viewer's own. One that fails throws. */
export function api(owner?: string): Client<paths> {
  const client = createClient<paths>({
    baseUrl,
    headers: { "Berth-Owner": owner },
    querySerializer: (query) => queryString(query as Query),
  });
  client.use(asSession);
  return client;
}

export async function body<Data>(call: Promise<{ data?: Data }>): Promise<NonNullable<Data>> {
  const { data } = await call;
  if (data === undefined || data === null)
    throw new ApiError("protocol_error", 0, "The broker's reply is empty.");
  return data;
}

export const maxListed = 10_000;

/** The items of a listing's pages, up to `maxListed`. */
export async function everyItem<Item>(
  page: (cursor?: string) => Promise<{ data?: { items: Item[]; nextCursor?: string } }>,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const reply = await body(page(cursor));
    items.push(...reply.items);
    cursor = reply.nextCursor;
  } while (cursor !== undefined && items.length < maxListed);
  return items;
}

/** For a download, an event stream or a WebSocket, which can carry no header. */
export function linkTo(
  owner: string | undefined,
  route: keyof paths,
  path: Query = {},
  query: Query = {},
): string {
  const filled = route.replace(/{(\w+)}/g, (_, name: string) =>
    encodeURIComponent(String(path[name])),
  );
  return `${baseUrl}${filled}?${queryString({ ...query, owner, csrfToken: currentSession()?.csrfToken })}`;
}

/** The first `limit` bytes of a reply, and whether there were more. */
export async function firstBytes(
  call: Promise<{ response: Response }>,
  limit: number,
): Promise<{ bytes: Uint8Array; isCut: boolean }> {
  const reader = (await call).response.body?.getReader();
  const bytes = new Uint8Array(limit);
  for (let size = 0; ;) {
    const piece = (await reader?.read())?.value;
    if (!piece) return { bytes: bytes.slice(0, size), isCut: false };
    bytes.set(piece.subarray(0, limit - size), size);
    size += piece.length;
    if (size > limit) {
      await reader?.cancel();
      return { bytes, isCut: true };
    }
  }
}
