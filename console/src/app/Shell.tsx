import {
  Boxes,
  Container,
  FolderGit2,
  KeyRound,
  Layers,
  LogOut,
  type LucideIcon,
  MenuIcon,
  SlidersHorizontal,
  Users,
} from "lucide-react";
import { type ReactNode, useRef, useState } from "react";

import { api } from "../api/client";
import { useEvents } from "../api/events";
import { useStatus } from "../api/queries";
import { session, useViewer } from "../api/session";
import { Button } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { href, useRoute } from "./router";
import { ThemeSwitch } from "./ThemeSwitch";

async function signOut(): Promise<void> {
  await api().DELETE("/v1/session");
  session.set(null);
}

function Place({
  to,
  icon: Icon,
  children,
}: {
  to: string[];
  icon: LucideIcon;
  children: string;
}): ReactNode {
  const { path } = useRoute();
  const isHere = to.every(
    (part, index) => part === (path[index] ?? ["sandboxes", "sandbox"][index]),
  );
  return (
    <a href={href(to)} aria-current={isHere ? "page" : undefined}>
      <Icon />
      {children}
    </a>
  );
}

export function Shell({ children }: { children: ReactNode }): ReactNode {
  const viewer = useViewer();
  const isConnected = useEvents(viewer.isOperator);
  const version = useStatus().data?.version;
  const [isUnfolded, setUnfolded] = useState(false);
  const main = useRef<HTMLElement>(null);
  return (
    <div className="shell">
      <button className="button skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <aside className="sidebar" data-unfolded={isUnfolded}>
        <div className="brand">
          <img src="icon.svg" alt="" width={24} height={24} />
          <strong>berth</strong>
          <span className="muted small">{version}</span>
          <Button
            look="quiet"
            icon={MenuIcon}
            label="Pages"
            aria-expanded={isUnfolded}
            onClick={() => setUnfolded(!isUnfolded)}
          />
        </div>
        <nav aria-label="Pages" onClick={() => setUnfolded(false)}>
          <Place to={["sandboxes"]} icon={Boxes}>
            Sandboxes
          </Place>
          <Place to={["workspaces"]} icon={FolderGit2}>
            Workspaces
          </Place>
          <p>Settings</p>
          <Place to={["settings", "sandbox"]} icon={SlidersHorizontal}>
            Sandbox
          </Place>
          <Place to={["settings", "images"]} icon={Layers}>
            Images
          </Place>
          <Place to={["settings", "environments"]} icon={Container}>
            Environments
          </Place>
          <Place to={["settings", "secrets"]} icon={KeyRound}>
            Secrets
          </Place>
          {viewer.isOperator && (
            <Place to={["settings", "tokens"]} icon={Users}>
              Tokens
            </Place>
          )}
        </nav>
        <footer>
          <ThemeSwitch />
          <div className="viewer">
            <span className="avatar" aria-hidden>
              {viewer.name.charAt(0)}
            </span>
            <span className="clipped" title={`Signed in as ${viewer.name}`}>
              {viewer.name}
            </span>
            <Button look="quiet" icon={LogOut} label="Sign out" action={signOut} />
          </div>
        </footer>
      </aside>
      <main ref={main} tabIndex={-1}>
        {!isConnected && (
          <Notice tone="warning">
            The broker is out of reach, so this page may be out of date. Trying again…
          </Notice>
        )}
        {children}
      </main>
    </div>
  );
}
