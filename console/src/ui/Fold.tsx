import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";

/** A row that opens. What is in it is not drawn, or fetched, until then. */
export function Fold({
  summary,
  startsOpen = false,
  children,
}: {
  summary: ReactNode;
  startsOpen?: boolean;
  children: ReactNode;
}): ReactNode {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details
      className="fold"
      open={isOpen}
      onToggle={(event) =>
        event.target === event.currentTarget && setOpen(event.currentTarget.open)
      }
    >
      <summary>
        <ChevronRight />
        {summary}
      </summary>
      {isOpen && <div>{children}</div>}
    </details>
  );
}
