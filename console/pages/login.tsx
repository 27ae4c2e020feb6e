// Stands in for any page until there is a login, so that the page's address is kept.

import { useLayoutEffect } from "preact/hooks";
import { Callout } from "../parts/basics.tsx";
import { type Entered, Field, Form } from "../parts/form.tsx";
import { useTitle } from "../parts/page.tsx";
import { lapse } from "../state/api.ts";
import { useCell } from "../state/cell.ts";
import { logIn } from "../state/login.ts";

export function Login() {
  const reason = useCell(lapse);
  const mayHaveCertificate = location.protocol === "https:";
  useTitle("Log in");
  useLayoutEffect(() => document.querySelector("input")?.focus(), []);
  return (
    <main class="login">
      <section class="card">
        <img src="/console/assets/icon.svg" alt="" />
        <h1>Log in to Waybill</h1>
        <p>{location.host}</p>
        <Form verb="Log in" submit={submit}>
          {reason && <Callout tone="warn">{reason}</Callout>}
          <Field
            label="User"
            name="user"
            autocomplete="username"
            required={!mayHaveCertificate}
            hint={mayHaveCertificate && "Leave it empty to log in with a client certificate."}
          />
          <Field label="Password" name="password" kind="password" autocomplete="current-password" />
        </Form>
      </section>
      <p>
        On the broker's machine, <code>waybill console</code> needs no password.
      </p>
    </main>
  );
}

function submit(entered: Entered): Promise<void> {
  const user = entered.text("user");
  lapse.set(undefined);
  return logIn(user === "" ? {} : { user, password: entered.exactly("password") });
}
