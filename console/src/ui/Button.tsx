import { LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";

import { refresh } from "../api/cache";
import { toastFailure } from "./Toasts";

/** Tells of a failure, and then brings the page up to date. */
export async function perform(action: () => Promise<unknown>): Promise<void> {
  await action().catch(toastFailure);
  await refresh();
}

interface ButtonProps extends ComponentProps<"button"> {
  look?: "plain" | "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  /** For one that has only an icon. */
  label?: string;
  isBusy?: boolean;
  /** In place of `onClick`: a call to the broker, during which the button is busy. */
  action?: () => Promise<unknown>;
}

export function Button({
  look = "plain",
  icon,
  label,
  isBusy,
  action,
  children,
  onClick,
  ...rest
}: ButtonProps): ReactNode {
  const [isActing, setActing] = useState(false);
  const isWorking = isActing || isBusy === true;
  const Icon = isWorking ? LoaderCircle : icon;
  return (
    <button
      type="button"
      className={`button ${look}${children ? "" : " square"}`}
      aria-label={label}
      title={label}
      // Not `disabled`, which would take the keyboard's focus away.
      aria-disabled={isWorking || undefined}
      onClick={(event) => {
        if (isWorking) return event.preventDefault();
        if (!action) return onClick?.(event);
        setActing(true);
        void perform(action).then(() => setActing(false));
      }}
      {...rest}
    >
      {Icon && <Icon className={isWorking ? "spinning" : undefined} />}
      {children}
    </button>
  );
}
