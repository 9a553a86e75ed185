import { X } from "lucide-react";
import { Fragment, type ReactNode, useEffect, useId, useLayoutEffect, useRef } from "react";

import { createStore, useStore } from "../store";
import { Button } from "./Button";
import { useSubmit } from "./form";

const shown = createStore<{ key: number; dialog: ReactNode } | null>(null);
let nextKey = 0;

/** It takes the place of any that is open. */
export function showDialog(dialog: ReactNode): void {
  shown.set({ key: nextKey++, dialog });
}

export function DialogOutlet(): ReactNode {
  const current = useStore(shown);
  useEffect(() => {
    const close = (): void => shown.set(null);
    addEventListener("hashchange", close);
    return () => {
      removeEventListener("hashchange", close);
      close();
    };
  }, []);
  return current && <Fragment key={current.key}>{current.dialog}</Fragment>;
}

interface DialogProps {
  title: string;
  isWide?: boolean;
  /** Without this, the dialog only shows something. It closes when `run` succeeds. */
  submit?: {
    label: string;
    isDangerous?: boolean;
    isBlocked?: boolean;
    run: (form: FormData) => Promise<unknown>;
  };
  children: ReactNode;
}

export function Dialog({ title, isWide, submit, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const close = (): void => dialog.current?.close();
  const { onSubmit, isBusy, failure } = useSubmit(async (form) => {
    await submit?.run(form);
    close();
  });
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // The first field, or else Cancel: Enter alone must not destroy anything.
    element
      ?.querySelector<HTMLElement>("input:not([readonly]), textarea, select, footer button")
      ?.focus();
    return () => element?.close(); // Which gives the focus back.
  }, []);
  const own = useRef(shown.get());
  return (
    <dialog
      ref={dialog}
      className={isWide ? "wide" : undefined}
      aria-labelledby={titleId}
      onCancel={(event) => isBusy && event.preventDefault()}
      onClose={() => shown.get() === own.current && shown.set(null)}
    >
      <form onSubmit={onSubmit}>
        <header>
          <h2 id={titleId}>{title}</h2>
          <Button look="quiet" icon={X} label="Close" disabled={isBusy} onClick={close} />
        </header>
        <div className="stack">{children}</div>
        {failure}
        <footer>
          <Button disabled={isBusy} onClick={close}>
            {submit ? "Cancel" : "Done"}
          </Button>
          {submit && (
            <Button
              type="submit"
              look={submit.isDangerous ? "danger" : "primary"}
              isBusy={isBusy}
              disabled={submit.isBlocked}
            >
              {submit.label}
            </Button>
          )}
        </footer>
      </form>
    </dialog>
  );
}

/** Asks before something that cannot be undone. */
export function confirmFirst(
  title: string,
  label: string,
  warning: ReactNode,
  run: () => Promise<unknown>,
): void {
  showDialog(
    <Dialog title={title} submit={{ label, isDangerous: true, run }}>
      <p>{warning}</p>
    </Dialog>,
  );
}
