import { useWindowVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown, ArrowUp } from "lucide-react";
import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";

import { maxListed } from "../api/client";
import { Notice } from "./Notice";

export interface Column<Row> {
  title: string;
  /** In place of the title, which then only names the column for a screen reader. */
  header?: ReactNode;
  cell: (row: Row) => ReactNode;
  /** In rem. The columns with none share what is left. */
  width?: number;
  /** Whether its values need its title beside them, where the table has no header. */
  isLabelled?: boolean;
  /** Whether it is left out of all but a wide table. */
  isMinor?: boolean;
  align?: "end" | "controls";
  sorting?: { direction?: "ascending" | "descending"; toggle: () => void };
}

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  columns: readonly (Column<Row> | false)[];
  keyOf: (row: Row) => string;
  /** Is told which rows are drawn. */
  onShown?: (keys: string[]) => void;
}

// Up to here all rows are drawn, so that the browser's own search finds them.
const mostDrawnWhole = 100;

function classOf<Row>({ isLabelled, isMinor, align }: Column<Row>): string {
  return [isLabelled && "labelled", isMinor && "minor", align].filter(Boolean).join(" ");
}

function Heading<Row>({ column }: { column: Column<Row> }): ReactNode {
  const { title, header, width, sorting } = column;
  return (
    <th
      className={classOf(column)}
      style={{ width: width && `${width}rem` }}
      aria-sort={sorting?.direction}
      aria-label={title}
    >
      {sorting ? (
        <button onClick={sorting.toggle}>
          {title}
          {sorting.direction && (sorting.direction === "ascending" ? <ArrowUp /> : <ArrowDown />)}
        </button>
      ) : (
        (header ?? (column.align !== "controls" && title))
      )}
    </th>
  );
}

/** Of a long table, only the rows near the screen are drawn. */
export function Table<Row>({ label, rows, columns, keyOf, onShown }: TableProps<Row>): ReactNode {
  const body = useRef<HTMLTableSectionElement>(null);
  const [top, setTop] = useState(0);
  const [rowHeight, setRowHeight] = useState(44);
  const isLong = rows.length > mostDrawnWhole;
  const scrolling = useWindowVirtualizer({
    count: rows.length,
    estimateSize: () => rowHeight,
    scrollMargin: top,
  });
  useLayoutEffect(() => {
    if (!isLong) return;
    const observer = new ResizeObserver(() => {
      setTop((body.current?.getBoundingClientRect().top ?? 0) + scrollY);
      setRowHeight(body.current?.querySelector<HTMLElement>("[aria-rowindex]")?.offsetHeight ?? 44);
    });
    observer.observe(document.body);
    return () => observer.disconnect();
  }, [isLong]);
  useLayoutEffect(() => scrolling.measure(), [scrolling, rowHeight]);
  const range = isLong ? scrolling.calculateRange() : null;
  const margin = 12;
  const first = isLong ? Math.max(0, (range?.startIndex ?? 0) - margin) : 0;
  const drawn = isLong ? rows.slice(first, (range?.endIndex ?? 0) + margin) : rows;
  const after = rows.length - first - drawn.length;

  const keys = JSON.stringify(onShown ? drawn.map(keyOf) : []);
  useEffect(() => onShown?.(JSON.parse(keys) as string[]), [keys, onShown]);

  const present = columns.filter((column) => column !== false);
  const main = present.find(({ width }) => width === undefined);
  return (
    <>
      <div className={isLong ? "table long" : "table"}>
        <table aria-label={label} aria-rowcount={rows.length + 1}>
          <thead>
            <tr>
              {present.map((column) => (
                <Heading key={column.title} column={column} />
              ))}
            </tr>
          </thead>
          <tbody ref={body}>
            {first > 0 && <tr aria-hidden style={{ height: first * rowHeight }} />}
            {drawn.map((row, index) => (
              <tr key={keyOf(row)} aria-rowindex={first + index + 2}>
                {present.map((column) => (
                  <td
                    key={column.title}
                    className={column === main ? "main" : classOf(column)}
                    data-title={column.title}
                  >
                    {column.cell(row)}
                  </td>
                ))}
              </tr>
            ))}
            {after > 0 && <tr aria-hidden style={{ height: after * rowHeight }} />}
          </tbody>
        </table>
      </div>
      {rows.length >= maxListed && <CutShort />}
    </>
  );
}

export function CutShort(): ReactNode {
  return (
    <Notice>{`The console lists the first ${maxListed.toLocaleString("en")}. The \`berth\` command lists all.`}</Notice>
  );
}
