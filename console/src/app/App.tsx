import { Compass } from "lucide-react";
import type { ReactNode } from "react";

import { session, useViewer } from "../api/session";
import { SandboxPage } from "../sandbox/SandboxPage";
import { SandboxesPage } from "../sandboxes/SandboxesPage";
import { EnvironmentsPage } from "../settings/EnvironmentsPage";
import { ImagesPage } from "../settings/ImagesPage";
import { SandboxSettingsPage } from "../settings/SandboxSettingsPage";
import { SecretsPage } from "../settings/SecretsPage";
import { TokensPage } from "../settings/TokensPage";
import { useStore } from "../store";
import { DialogOutlet } from "../ui/Dialog";
import { Page } from "../ui/Page";
import { Empty } from "../ui/states";
import { Toasts } from "../ui/Toasts";
import { WorkspacePage } from "../workspaces/WorkspacePage";
import { WorkspacesPage } from "../workspaces/WorkspacesPage";
import { Boundary } from "./Boundary";
import { href, useRoute } from "./router";
import { Shell } from "./Shell";
import { SignIn, SignInByTicket } from "./SignIn";

const settingsPages = new Map([
  ["sandbox", SandboxSettingsPage],
  ["images", ImagesPage],
  ["environments", EnvironmentsPage],
  ["secrets", SecretsPage],
  ["tokens", TokensPage],
]);

function pageAt([section = "sandboxes", owner, name, tab]: string[]): ReactNode {
  if (section === "sandboxes") {
    return owner && name ? <SandboxPage owner={owner} name={name} tab={tab} /> : <SandboxesPage />;
  }
  if (section === "workspaces") {
    return owner && name ? <WorkspacePage owner={owner} name={name} /> : <WorkspacesPage />;
  }
  const SettingsPage = section === "settings" && settingsPages.get(owner ?? "sandbox");
  if (SettingsPage) return <SettingsPage />;
  return (
    <Page title="Not found">
      <Empty icon={Compass} title="There is no such page">
        <a href={href(["sandboxes"])}>Go to the sandboxes</a>
      </Empty>
    </Page>
  );
}

function Screen(): ReactNode {
  const { path } = useRoute();
  const signedIn = useStore(session);
  const viewer = useViewer();
  if (path[0] === "sign-in") return <SignInByTicket ticket={path[1] ?? ""} />;
  if (signedIn === null || signedIn === "ended") return <SignIn hasEnded={signedIn === "ended"} />;
  return (
    <Shell key={`${viewer.name} ${signedIn.csrfToken}`}>
      <Boundary key={path.slice(0, 3).join("/")}>{pageAt(path)}</Boundary>
      <DialogOutlet />
    </Shell>
  );
}

export function App(): ReactNode {
  return (
    <>
      <Screen />
      <Toasts />
    </>
  );
}
