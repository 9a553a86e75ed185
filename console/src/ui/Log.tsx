import {
  type ReactNode,
  useEffect,
  useEffectEvent,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";

import { hasCode, messageOf } from "../api/client";
import { plainOutput } from "../text/visible";
import { repeat } from "../waiting";
import { Notice } from "./Notice";

interface LogProps {
  text: string;
  label: string;
  isCut?: boolean;
  whileEmpty?: string;
}

/** It keeps to its end, unless the reader has scrolled away. */
export function Log({ text, label, isCut, whileEmpty = "No output" }: LogProps): ReactNode {
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  const plain = useMemo(() => plainOutput(text), [text]);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [plain]);
  return (
    <pre
      ref={box}
      className="log"
      role="log"
      aria-label={label}
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < 24;
      }}
    >
      {isCut && <span className="muted">{"… earlier output is left out\n"}</span>}
      {plain || <span className="muted">{whileEmpty}</span>}
    </pre>
  );
}

export interface LogPiece {
  text: string;
  nextOffset: number;
  hasEnded: boolean;
  followsGap?: boolean;
}

const mostKept = 256 * 1024;

/** A log that is still being written. Give it a `key` of its own. */
export function LiveLog({
  label,
  read,
}: {
  label: string;
  read: (offset: number, signal: AbortSignal) => Promise<LogPiece>;
}): ReactNode {
  const [log, setLog] = useState({ text: "", isCut: false, hasEnded: false });
  const [problem, setProblem] = useState<string>();
  const readFrom = useEffectEvent(read);
  useEffect(() => {
    let offset = 0;
    // Short polls, since a long one would hold one of the browser's few connections.
    return repeat(async (signal) => {
      try {
        const { text, nextOffset, hasEnded, followsGap = false } = await readFrom(offset, signal);
        const isBehind = nextOffset - offset > 32 * 1024;
        offset = nextOffset;
        setProblem(undefined);
        setLog((before) => {
          const all = followsGap ? text : before.text + text;
          return {
            text: all.slice(-mostKept),
            isCut: before.isCut || followsGap || all.length > mostKept,
            hasEnded,
          };
        });
        return hasEnded ? null : isBehind ? 50 : 500;
      } catch (error) {
        if (!signal.aborted) setProblem(messageOf(error));
        return hasCode(error, "process_not_found", "not_found", "sandbox_not_found") ? null : 2000;
      }
    });
  }, []);
  return (
    <>
      <Log
        label={label}
        text={log.text}
        isCut={log.isCut}
        whileEmpty={log.hasEnded ? undefined : "Waiting for output…"}
      />
      {problem !== undefined && <Notice tone="warning">{problem}</Notice>}
    </>
  );
}
