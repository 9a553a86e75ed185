import type { ReactNode } from "react";

import { createStore, useStore } from "../store";
import { formatRelative } from "../text/format";
import { visible, visibleLines } from "../text/visible";

/** A sentence of the broker's, which has commands in backquotes. */
export function Prose({ children }: { children: string }): ReactNode {
  const sentence = visibleLines(children).replace(
    /^(the|this|that|there|a|an|no|only|it|its)\b(?= )/,
    (word) => word.charAt(0).toUpperCase() + word.slice(1),
  );
  return (
    <span className="prose">
      {sentence
        .split(/`([^`\n]+)`/)
        .map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
    </span>
  );
}

const tick = createStore(0);
setInterval(() => tick.set(tick.get() + 1), 15_000);

export function Time({ at }: { at: string }): ReactNode {
  useStore(tick);
  const date = new Date(at);
  return (
    <time dateTime={at} title={date.toLocaleString()}>
      {formatRelative(date.getTime(), Date.now())}
    </time>
  );
}

/** For a table's cell. */
export function MutedTime({ at }: { at?: string }): ReactNode {
  if (!at) return <None />;
  return (
    <span className="muted">
      <Time at={at} />
    </span>
  );
}

export type Tone = "neutral" | "good" | "busy" | "warning" | "bad";

export function Status({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`status ${tone}`}>{children}</span>;
}

export function Tag({ children }: { children: string }): ReactNode {
  return (
    <span className="tag" title={visible(children)}>
      {visible(children)}
    </span>
  );
}

export function Tags({
  of,
  none = <None />,
}: {
  of: readonly string[];
  none?: ReactNode;
}): ReactNode {
  return of.length ? (
    <span className="tags">
      {of.map((text) => (
        <Tag key={text}>{text}</Tag>
      ))}
    </span>
  ) : (
    none
  );
}

export function None(): ReactNode {
  return (
    <span className="faint" aria-label="none">
      –
    </span>
  );
}

/** Names and their values. One whose value is missing is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          Boolean(value) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
