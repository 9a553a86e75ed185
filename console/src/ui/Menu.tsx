import { Ellipsis, type LucideIcon } from "lucide-react";
import {
  type KeyboardEvent,
  type ReactNode,
  useId,
  useLayoutEffect,
  useRef,
  useState,
} from "react";

import { Button } from "./Button";

export interface MenuItem {
  text: string;
  icon: LucideIcon;
  isDangerous?: boolean;
  choose: () => void;
}

function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const items = [...event.currentTarget.querySelectorAll("button")];
  const index = items.findIndex((item) => item === document.activeElement);
  const next = { ArrowDown: (index + 1) % items.length, ArrowUp: index - 1, Home: 0, End: -1 }[
    event.key
  ];
  if (event.key === "Tab") event.currentTarget.hidePopover();
  if (next === undefined) return;
  event.preventDefault();
  items.at(next)?.focus();
}

export function Menu({
  label,
  items,
  look = "quiet",
}: {
  label: string;
  items: MenuItem[];
  look?: "quiet" | "plain";
}): ReactNode {
  const id = useId();
  const button = useRef<HTMLButtonElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  const [isOpen, setOpen] = useState(false);
  useLayoutEffect(() => {
    const element = menu.current;
    if (!isOpen || !element || !button.current) return;
    const { top, bottom, right } = button.current.getBoundingClientRect();
    const { offsetHeight: height, offsetWidth: width } = element;
    element.style.top = `${scrollY + (bottom + height + 8 < innerHeight ? bottom + 4 : top - height - 4)}px`;
    element.style.left = `${Math.max(8, right - width)}px`;
    element.querySelector("button")?.focus({ preventScroll: true });
  }, [isOpen]);
  return (
    <>
      <Button
        ref={button}
        look={look}
        icon={Ellipsis}
        label={label}
        popoverTarget={id}
        aria-haspopup="menu"
      />
      <div
        ref={menu}
        id={id}
        className="menu"
        role="menu"
        popover="auto"
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={moveFocus}
      >
        {isOpen &&
          items.map(({ text, icon: Icon, isDangerous, choose }) => (
            <button
              key={text}
              role="menuitem"
              className={isDangerous ? "dangerous" : undefined}
              onClick={() => {
                menu.current?.hidePopover();
                button.current?.focus();
                choose();
              }}
            >
              <Icon />
              {text}
            </button>
          ))}
      </div>
    </>
  );
}
