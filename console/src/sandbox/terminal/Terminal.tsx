import type { Terminal as Screen } from "@xterm/xterm";
import { RotateCcw } from "lucide-react";
import { type ReactNode, use, useEffect, useRef, useState } from "react";

import type { Sandbox } from "../../api/types";
import { inWords } from "../../text/format";
import { Button } from "../../ui/Button";
import { Prose, Status } from "../../ui/text";
import { Attachment, type Link } from "./attachment";
import { fontLoaded, openScreen } from "./screen";
import { endShell } from "./shell";

/** The shell gets every key, Tab too, except for these. */
function keepKeys(screen: Screen, leave: () => void): void {
  screen.attachCustomKeyEventHandler((event) => {
    if (event.type !== "keydown" || !event.ctrlKey || event.altKey) return true;
    if (event.key === "m") {
      event.preventDefault();
      leave();
      return false;
    }
    const isCopy = event.key === "c" && screen.hasSelection();
    if (isCopy) setTimeout(() => screen.clearSelection()); // So that the next one interrupts.
    return !isCopy;
  });
}

export function Terminal({ sandbox: { owner, name, id } }: { sandbox: Sandbox }): ReactNode {
  use(fontLoaded);
  const area = useRef<HTMLDivElement>(null);
  const restart = useRef<HTMLButtonElement>(null);
  const [link, setLink] = useState<Link>({ state: "connecting" });
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    if (!area.current) return;
    const control = new AbortController();
    const screen = openScreen(area.current, control.signal);
    keepKeys(screen, () => restart.current?.focus());
    screen.focus();
    void new Attachment({ owner, name, id }, screen, control.signal, setLink).run();
    return () => control.abort();
  }, [owner, name, id, attempt]);

  const attachAgain = (): void => {
    setLink({ state: "connecting" });
    setAttempt(attempt + 1);
  };
  const startAnew = async (): Promise<void> => {
    await endShell({ owner, name, id });
    attachAgain();
  };
  return (
    <section className="console" aria-label="Terminal">
      <div className="screen" ref={area} />
      <footer>
        <span className="grow" role="status">
          {link.state === "ended" ? (
            <Status tone="neutral">
              <Prose>{link.why}</Prose>
            </Status>
          ) : link.state === "elsewhere" ? (
            <Status tone="neutral">
              It is open in another tab.{" "}
              <button className="link accent-text" onClick={attachAgain}>
                Use it here
              </button>
            </Status>
          ) : (
            <Status tone={link.state === "connected" ? "good" : "busy"}>
              {inWords(link.state)}
            </Status>
          )}
        </span>
        <span className="muted roomy">
          <kbd>Ctrl</kbd> <kbd>M</kbd> leaves the terminal
        </span>
        <Button ref={restart} look="quiet" icon={RotateCcw} action={startAnew}>
          New shell
        </Button>
      </footer>
    </section>
  );
}
