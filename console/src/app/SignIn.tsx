import { type ReactNode, useEffect } from "react";

import { api, body } from "../api/client";
import { currentSession, session } from "../api/session";
import { Button } from "../ui/Button";
import { Field, textOf, useSubmit } from "../ui/form";
import { Notice } from "../ui/Notice";
import { Loading } from "../ui/states";
import { toast, toastFailure } from "../ui/Toasts";
import { href, navigate } from "./router";

async function signIn(proof: { token: string } | { ticket: string }): Promise<void> {
  const before = currentSession()?.owner;
  const { owner, csrfToken } = await body(api().POST("/v1/session", { body: proof }));
  session.set({ owner, csrfToken });
  // A link may come from someone else.
  if (before && before !== owner)
    toast(`You are now signed in as ${owner}, and no longer as ${before}.`, "warning");
}

export function SignInByTicket({ ticket }: { ticket: string }): ReactNode {
  useEffect(() => {
    signIn({ ticket })
      .catch(toastFailure)
      .finally(() => navigate(href(["sandboxes"]), "replace"));
  }, [ticket]);
  return (
    <main className="sign-in">
      <Loading what="Signing in" />
    </main>
  );
}

export function SignIn({ hasEnded }: { hasEnded: boolean }): ReactNode {
  const { onSubmit, isBusy, failure } = useSubmit((form) =>
    signIn({ token: textOf(form, "token") }),
  );
  return (
    <main className="sign-in">
      <title>Sign in · berth</title>
      <form className="card stack" onSubmit={onSubmit}>
        <img src="icon.svg" alt="" width={40} height={40} />
        <h1>Sign in to berth</h1>
        {hasEnded && <Notice>Your session has ended. Sign in again to go on.</Notice>}
        <Field label="Token" hint="The operator's, or a member's.">
          <input name="token" type="password" required autoFocus autoComplete="current-password" />
        </Field>
        {failure}
        <Button type="submit" look="primary" isBusy={isBusy}>
          Sign in
        </Button>
        <p className="muted">
          Or run <code>berth console</code>, which opens this page signed in.
        </p>
      </form>
    </main>
  );
}
