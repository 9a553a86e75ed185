import { type PointerEvent, type ReactNode, useState } from "react";

import { historyMs, longestGapMs } from "../sandboxes/usage";
import { formatDuration } from "../text/format";

export interface Point {
  atMs: number;
  value: number;
}

interface GraphProps {
  title: string;
  points: Point[];
  limit?: number;
  /** The least that the scale shows, so that noise looks like noise. */
  floor: number;
  format: (value: number) => string;
  whileEmpty: string;
}

/** The stretches between the times when it slept, or nobody was looking. */
function stretchesOf(points: Point[]): Point[][] {
  const stretches: Point[][] = [];
  for (const point of points) {
    const last = stretches.at(-1);
    if (last && point.atMs - (last.at(-1)?.atMs ?? 0) < longestGapMs) last.push(point);
    else stretches.push([point]);
  }
  return stretches;
}

export function Graph({ title, points, limit, floor, format, whileEmpty }: GraphProps): ReactNode {
  const [pointerAt, setPointerAt] = useState<number>();
  const endMs = points.at(-1)?.atMs ?? 0;
  const knownMs = endMs - (points[0]?.atMs ?? 0);
  const spanMs = [30_000, 60_000, 120_000].find((ms) => ms >= knownMs) ?? historyMs;
  const peak = Math.max(floor, ...points.map(({ value }) => value));
  const rounded = 2 ** Math.ceil(Math.log2(peak));
  const top = limit && limit < rounded ? Math.max(limit, peak) : rounded;
  const x = ({ atMs }: Point): number => 100 - ((endMs - atMs) / spanMs) * 100;
  const y = ({ value }: Point): number => 100 - (value / top) * 100;
  const pointed =
    pointerAt === undefined ? undefined : points.find((point) => x(point) >= pointerAt);
  const shown = pointed ?? points.at(-1);
  const follow = (event: PointerEvent<SVGSVGElement>): void => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    setPointerAt(((event.clientX - left) / width) * 100);
  };
  return (
    <figure className="card graph" aria-label={title}>
      <figcaption>
        <span className="muted">{title}</span>
        <span>
          <strong>{shown ? format(shown.value) : "–"}</strong>
          {Boolean(limit) && <span className="muted"> of {format(limit ?? 0)}</span>}
        </span>
      </figcaption>
      {shown ? (
        <div className="plot">
          <svg
            viewBox="0 0 100 100"
            preserveAspectRatio="none"
            aria-hidden
            onPointerMove={follow}
            onPointerLeave={() => setPointerAt(undefined)}
          >
            <path className="grid" d="M0 0H100M0 50H100M0 100H100" />
            {stretchesOf(points).map((stretch) => {
              const line = stretch.map((point) => `${x(point)},${y(point)}`).join(" ");
              const [from, to] = [stretch[0] ?? shown, stretch.at(-1) ?? shown];
              return (
                <g key={to.atMs}>
                  <polygon points={`${x(from)},100 ${line} ${x(to)},100`} />
                  <polyline points={line} />
                </g>
              );
            })}
            {pointed && <path className="cursor" d={`M${x(pointed)} 0V100`} />}
          </svg>
          <span className="scale">{format(top)}</span>
          <div className="axis">
            <span>{formatDuration(spanMs)} earlier</span>
            <span>{new Date(shown.atMs).toLocaleTimeString()}</span>
          </div>
        </div>
      ) : (
        <p className="plot muted">{whileEmpty}</p>
      )}
    </figure>
  );
}
