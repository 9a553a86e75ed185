import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, LoaderCircle, Lock, type LucideIcon, SearchX } from "lucide-react";
import type { ReactNode } from "react";

import { ApiError, messageOf } from "../api/client";
import { Button } from "./Button";
import { Prose } from "./text";

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
  action?: ReactNode;
  role?: "alert";
}

export function Empty({ icon: Icon, title, children, action, role }: EmptyProps): ReactNode {
  return (
    <div className="empty" role={role}>
      <Icon />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

export function Loading({ what = "Loading" }: { what?: string }): ReactNode {
  return (
    <div className="loading" role="status">
      <LoaderCircle className="spinning" />
      {what}…
    </div>
  );
}

export function Failure({ error, retry }: { error: unknown; retry?: () => void }): ReactNode {
  const status = error instanceof ApiError ? error.status : 0;
  const [icon, title] =
    status === 403
      ? [Lock, "Not allowed"]
      : status === 404
        ? [SearchX, "Not found"]
        : [CircleAlert, "This did not load"];
  return (
    <Empty
      icon={icon}
      title={title}
      role="alert"
      action={retry && <Button onClick={retry}>Try again</Button>}
    >
      <Prose>{messageOf(error)}</Prose>
    </Empty>
  );
}

/** While the broker is out of reach, what was loaded before stays. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}): ReactNode {
  const { data, error } = query;
  const isRefused = error instanceof ApiError && error.status >= 400 && error.status < 500;
  if (error && (data === undefined || isRefused))
    return <Failure error={error} retry={() => void query.refetch()} />;
  return data === undefined ? <Loading /> : children(data);
}
