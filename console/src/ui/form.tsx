import { Search } from "lucide-react";
import {
  type ReactElement,
  type ReactNode,
  type SyntheticEvent,
  cloneElement,
  useEffect,
  useId,
  useRef,
  useState,
} from "react";

import { refresh } from "../api/cache";
import { messageOf } from "../api/client";
import { Notice } from "./Notice";

/** Spread into a control whose text is no prose, so that no browser corrects it or sends it away. */
export const verbatim = {
  autoComplete: "off",
  autoCapitalize: "off",
  autoCorrect: "off",
  spellCheck: false,
};

interface FieldProps {
  label: string;
  hint?: ReactNode;
  children: ReactElement<{ id?: string; "aria-describedby"?: string }>;
}

export function Field({ label, hint, children }: FieldProps): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": hint ? `${id}hint` : undefined })}
      {hint && <p id={`${id}hint`}>{hint}</p>}
    </div>
  );
}

export function rawTextOf(form: FormData, name: string): string {
  const value = form.get(name);
  return typeof value === "string" ? value : "";
}

export function textOf(form: FormData, name: string): string {
  return rawTextOf(form, name).trim();
}

/** Undefined if it was left empty. */
export function givenText(form: FormData, name: string): string | undefined {
  return textOf(form, name) || undefined;
}

export function givenNumber(form: FormData, name: string): number | undefined {
  return textOf(form, name) === "" ? undefined : Number(textOf(form, name));
}

interface Submission {
  onSubmit: (event: SyntheticEvent<HTMLFormElement>) => void;
  isBusy: boolean;
  /** Why the last try failed. The form keeps what was typed. */
  failure: ReactNode;
}

export function useSubmit(
  work: (form: FormData, element: HTMLFormElement) => Promise<unknown>,
): Submission {
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  const submit = async (element: HTMLFormElement): Promise<void> => {
    setBusy(true);
    setProblem(undefined);
    try {
      await work(new FormData(element), element);
    } catch (error) {
      setProblem(messageOf(error));
    }
    setBusy(false);
    await refresh();
  };
  return {
    onSubmit(event) {
      event.preventDefault();
      if (!isBusy) void submit(event.currentTarget);
    },
    isBusy,
    failure: problem !== undefined && <Notice tone="bad">{problem}</Notice>,
  };
}

/** The key / goes to it. */
export function SearchBox({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (value: string) => void;
}): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== "/" || document.activeElement?.matches("input, textarea, select, dialog *"))
        return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <div className="search">
      <Search />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={(event) => onChange(event.target.value)}
        {...verbatim}
      />
      <kbd aria-hidden>/</kbd>
    </div>
  );
}
