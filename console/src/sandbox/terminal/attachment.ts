import type { Terminal } from "@xterm/xterm";

import { hasCode, linkTo, messageOf } from "../../api/client";
import type { Outcome, Problem, Process } from "../../api/types";
import { sleep } from "../../waiting";
import { type SandboxKey, findShell, startShell } from "./shell";

export type Link =
  | { state: "connecting" | "connected" | "reconnecting" | "elsewhere" }
  | { state: "ended"; why: string };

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
  private ending?: Link;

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
    // One tab at a time, or each would answer the shell's questions and set its size.
    const tabs = new BroadcastChannel(`terminal ${this.sandbox.id}`);
    tabs.postMessage("taken");
    tabs.onmessage = () => {
      this.ending = { state: "elsewhere" };
      this.socket?.close();
    };
    await this.follow().catch((error: unknown) => {
      this.ending = { state: "ended", why: messageOf(error) };
    });
    tabs.close();
    if (this.ending) this.report(this.ending);
  }

  private get isOver(): boolean {
    return this.signal.aborted || this.ending !== undefined;
  }

  private async follow(): Promise<void> {
    let shell = await this.lookForShell();
    if (this.isOver) return; // As after a stop, which a new shell would undo.
    const { rows, cols } = this.screen;
    shell ??= await startShell(this.sandbox, { rows, cols });
    this.historyEnd = shell.outputBytes;
    while (!this.isOver) {
      if ((await this.attach(shell.id)) === "overrun") {
        await new Promise<void>((resolve) => this.screen.write("", resolve));
      } else if (!this.isOver) {
        await this.rest();
        // A browser does not say why a WebSocket was refused, but this does.
        if (!(await this.lookForShell()))
          this.ending ??= { state: "ended", why: "The shell has ended." };
      }
    }
  }

  /** Waits out a broker that is away. */
  private async lookForShell(): Promise<Process | undefined> {
    while (!this.isOver) {
      try {
        return await findShell(this.sandbox);
      } catch (error) {
        if (!hasCode(error, "unreachable", "unavailable", "disconnected")) throw error;
        await this.rest();
      }
    }
    return undefined;
  }

  private rest(): Promise<void> {
    this.unsent = undefined;
    this.report({ state: "reconnecting" });
    return sleep(1000, this.signal);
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
      // A change of size has a full-screen program draw all of its screen again.
      this.sendSize(1);
      setTimeout(() => this.sendSize(), 100);
    } else if (message.type === "exit") {
      this.ending = { state: "ended", why: `The shell ended with the code ${message.exitCode}.` };
    } else if (
      message.type === "error" &&
      message.code !== "disconnected" &&
      message.code !== "unavailable"
    ) {
      this.ending = { state: "ended", why: message.detail };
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

  private sendSize(lessColumns = 0): void {
    const [rows, cols] = [this.screen.rows, this.screen.cols - lessColumns];
    if (this.socket?.readyState === WebSocket.OPEN)
      this.socket.send(JSON.stringify({ type: "resize", rows, cols }));
  }
}
