import type { Terminal } from "@xterm/xterm";

import { linkTo, messageOf } from "../../api/client";
import type { Outcome, Problem } from "../../api/types";
import { sleep } from "../../waiting";
import { type SandboxKey, findShell, startShell } from "./shell";

export type Link =
  { state: "connecting" | "connected" | "reconnecting" } | { state: "ended"; why: string };

type Message =
  | { type: "gap"; missedBytes: number }
  | ({ type: "exit" } & Outcome)
  | ({ type: "error" } & Omit<Problem, "type">)
  | { type: "started" | "ack" | "note" };

// A WebSocket cannot be asked to wait, so past this it is closed until the screen has caught up.
const mostUndrawn = 2 * 1024 * 1024;
const mostInMessage = 256 * 1024;

/** Joins a screen to the sandbox's shell, and again from the same byte whenever that is cut. */
export class Attachment {
  private readonly sandbox: SandboxKey;
  private readonly screen: Terminal;
  private readonly signal: AbortSignal;
  private readonly report: (link: Link) => void;
  private socket?: WebSocket;
  /** What was typed with no socket open. After a real break there is none: it would come too late. */
  private unsent?: Uint8Array<ArrayBuffer>[] = [];
  private received = 0;
  private drawn = 0;
  private historyEnd = 0;
  private ending?: string;

  constructor(
    sandbox: SandboxKey,
    screen: Terminal,
    signal: AbortSignal,
    report: (link: Link) => void,
  ) {
    this.sandbox = sandbox;
    this.screen = screen;
    this.signal = signal;
    this.report = (link) => signal.aborted || report(link);
    screen.onData((text) => {
      // Old output may hold questions to the terminal, whose answers the shell would take for typing.
      if (this.drawn >= this.historyEnd || !text.startsWith("\x1b"))
        this.send(new TextEncoder().encode(text));
    });
    screen.onBinary((text) => this.send(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
    screen.onResize(() => this.sendSize());
    signal.addEventListener("abort", () => this.socket?.close());
  }

  async run(): Promise<void> {
    try {
      const { rows, cols } = this.screen;
      const shell =
        (await findShell(this.sandbox)) ?? (await startShell(this.sandbox, { rows, cols }));
      this.historyEnd = shell.outputBytes;
      await this.follow(shell.id);
    } catch (error) {
      this.ending = messageOf(error);
    }
    this.report({ state: "ended", why: this.ending ?? "" });
  }

  private async follow(id: string): Promise<void> {
    while (!this.signal.aborted) {
      if ((await this.attach(id)) === "overrun") {
        await new Promise<void>((resolve) => this.screen.write("", resolve));
        continue;
      }
      if (this.ending !== undefined) return;
      this.unsent = undefined;
      this.report({ state: "reconnecting" });
      await sleep(1000, this.signal);
      // A browser does not say why a WebSocket was refused, but this call does.
      const isGone =
        !this.signal.aborted &&
        (await findShell(this.sandbox).then(
          (shell) => !shell,
          () => false,
        ));
      if (isGone) throw new Error("The shell has ended.");
    }
  }

  private attach(id: string): Promise<"closed" | "overrun"> {
    const { owner, name } = this.sandbox;
    const url = linkTo(
      owner,
      "/v1/sandboxes/{name}/processes/{id}/attach",
      { name, id },
      { offset: this.received },
    );
    const socket = (this.socket = new WebSocket(url.replace(/^http/, "ws")));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      this.report({ state: "connected" });
      this.sendSize();
      for (const bytes of this.unsent ?? []) this.send(bytes);
      this.unsent = [];
    };
    return new Promise((resolve) => {
      socket.onclose = () => resolve("closed");
      socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
        if (typeof data === "string") return this.hear(JSON.parse(data) as Message);
        this.draw(new Uint8Array(data, 1)); // The first byte names the stream.
        if (this.received - this.drawn < mostUndrawn) return;
        socket.close();
        resolve("overrun");
      };
    });
  }

  private draw(bytes: Uint8Array): void {
    this.received += bytes.length;
    this.screen.write(bytes, () => (this.drawn += bytes.length));
  }

  private hear(message: Message): void {
    if (message.type === "gap") {
      this.received += message.missedBytes;
      this.drawn += message.missedBytes;
    } else if (message.type === "exit") {
      this.ending = `The shell ended with the code ${message.exitCode}.`;
    } else if (
      message.type === "error" &&
      message.code !== "disconnected" &&
      message.code !== "unavailable"
    ) {
      this.ending = message.detail;
    }
  }

  private send(bytes: Uint8Array<ArrayBuffer>): void {
    if (this.socket?.readyState !== WebSocket.OPEN) {
      this.unsent?.push(bytes);
      return;
    }
    for (let start = 0; start < bytes.length; start += mostInMessage) {
      this.socket.send(bytes.subarray(start, start + mostInMessage));
    }
  }

  private sendSize(): void {
    const { rows, cols } = this.screen;
    if (this.socket?.readyState === WebSocket.OPEN)
      this.socket.send(JSON.stringify({ type: "resize", rows, cols }));
  }
}
