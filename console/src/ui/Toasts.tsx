import { CircleAlert, CircleCheck, TriangleAlert, X } from "lucide-react";
import type { ReactNode } from "react";

import { messageOf } from "../api/client";
import { createStore, useStore } from "../store";
import { Prose } from "./text";

const icons = { good: CircleCheck, warning: TriangleAlert, bad: CircleAlert };
const mostShown = 4;

interface Toast {
  id: number;
  text: string;
  tone: keyof typeof icons;
  link?: { href: string; text: string };
}

const toasts = createStore<Toast[]>([]);
let nextId = 0;

function dismiss(id: number): void {
  toasts.set(toasts.get().filter((each) => each.id !== id));
}

/** Good news goes by itself. The rest stays until it is dismissed. */
export function toast(text: string, tone: Toast["tone"] = "good", link?: Toast["link"]): void {
  const id = nextId++;
  toasts.set(
    [...toasts.get().filter((each) => each.text !== text), { id, text, tone, link }].slice(
      -mostShown,
    ),
  );
  if (tone === "good") setTimeout(() => dismiss(id), link ? 10_000 : 4000);
}

export function toastFailure(error: unknown): void {
  toast(messageOf(error), "bad");
}

/** What a reply says that a person should know. */
export function toastNotes(subject: string, notes: readonly string[] = []): void {
  if (notes.length) toast(`${subject}: ${notes.join("\n")}`, "warning");
}

export function Toasts(): ReactNode {
  return (
    <div className="toasts" aria-live="polite">
      {useStore(toasts).map(({ id, text, tone, link }) => {
        const Icon = icons[tone];
        return (
          <div key={id} className={`toast ${tone}`}>
            <Icon />
            <p>
              <Prose>{text}</Prose>{" "}
              {link && (
                <a href={link.href} onClick={() => dismiss(id)}>
                  {link.text}
                </a>
              )}
            </p>
            <button
              className="button quiet square"
              aria-label="Dismiss"
              onClick={() => dismiss(id)}
            >
              <X />
            </button>
          </div>
        );
      })}
    </div>
  );
}
