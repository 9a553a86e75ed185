// A file's name may be any bytes. In one that is not UTF-8, each byte above 0x7F is held as a lone
// surrogate, which no real text has, so that it can be turned back.

const escapeBase = 0xdc00;

function escaped(byte: number): string {
  return String.fromCharCode(byte < 0x80 ? byte : escapeBase + byte);
}

/** From a reply's text, and the exact bytes that it has beside one that is not UTF-8. */
export function exactText(text: string, base64?: string): string {
  return base64 === undefined
    ? text
    : Array.from(atob(base64), (byte) => escaped(byte.charCodeAt(0))).join("");
}

export function percentEncode(text: string): string {
  return text.replace(/(\p{Cs})|\P{Cs}+/gu, (run, lone?: string) =>
    lone ? `%${(lone.charCodeAt(0) & 0xff).toString(16)}` : encodeURIComponent(run),
  );
}

export function percentDecode(text: string): string {
  const decodeName = (name: string): string => {
    try {
      return decodeURIComponent(name);
    } catch {
      return name.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => escaped(parseInt(hex, 16)));
    }
  };
  return text.split(/%2f/i).map(decodeName).join("/");
}

export type Query = Record<string, string | number | boolean | readonly string[] | undefined>;

export function queryString(query: Query): string {
  return Object.entries(query)
    .flatMap(([name, value]) =>
      [value ?? []].flat().map((each) => `${name}=${percentEncode(String(each))}`),
    )
    .join("&");
}
