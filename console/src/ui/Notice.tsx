import { CircleAlert, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

import { Prose } from "./text";

const icons = { neutral: Info, warning: TriangleAlert, bad: CircleAlert };

export function Notice({
  tone = "neutral",
  children,
}: {
  tone?: keyof typeof icons;
  children: ReactNode;
}): ReactNode {
  const Icon = icons[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "note"}>
      <Icon />
      <div>{typeof children === "string" ? <Prose>{children}</Prose> : children}</div>
    </div>
  );
}
