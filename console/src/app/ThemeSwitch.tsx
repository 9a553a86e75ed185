import { Monitor, Moon, Sun } from "lucide-react";
import type { ReactNode } from "react";

import { createSavedStore, useStore } from "../store";

const themes = [
  { name: "system", label: "System theme", Icon: Monitor },
  { name: "light", label: "Light theme", Icon: Sun },
  { name: "dark", label: "Dark theme", Icon: Moon },
] as const;

const theme = createSavedStore<(typeof themes)[number]["name"]>("theme", "system");

function apply(): void {
  document.documentElement.dataset.theme = theme.get();
}
apply();
theme.subscribe(apply);

export function ThemeSwitch(): ReactNode {
  const chosen = useStore(theme);
  return (
    <div className="segments" role="group" aria-label="Theme">
      {themes.map(({ name, label, Icon }) => (
        <button
          key={name}
          aria-label={label}
          title={label}
          aria-pressed={name === chosen}
          onClick={() => theme.set(name)}
        >
          <Icon />
        </button>
      ))}
    </div>
  );
}
