import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { ask, type Result } from "../connection.ts";
import { useAttempt, useLoaded } from "../hooks.ts";
import { ConfirmButton, ErrorText, ListDetail, type PaneProps, Table, Time } from "../widgets.tsx";
import { GrantForm } from "./grant-form.tsx";
import { OWNER } from "./units.tsx";

const POLL_INTERVAL_MS = 1000;

export function Access({ overview: { requests, units }, view, go }: PaneProps): VNode {
  const { value: access, reload } = useLoaded(() => ask("access", {}), [], POLL_INTERVAL_MS);
  const [secrets, setSecrets] = useState<Result<"addPrincipal">>();
  const [newName, setNewName] = useState("");
  const [reviewing, setReviewing] = useState<string>();
  const [granted, setGranted] = useState(0);
  const { attempt, error } = useAttempt();
  const { principals = [], grants = [], kinds = [], accounts = [] } = access ?? {};
  const targets = { kinds, accounts, units };
  const change = (work: () => Promise<unknown>): Promise<void> => attempt(work).then(reload);
  const choose = (subject: string): void => go({ pane: "access", subject });
  const name = (principals.find((one) => one.name === view.subject) ?? principals[0])?.name;
  const add = (event: Event): void => {
    event.preventDefault();
    void change(async () => [
      setSecrets(await ask("addPrincipal", { name: newName })),
      choose(newName),
      setNewName(""),
    ]);
  };
  const adding = (
    <form class="row" onSubmit={add}>
      <input
        aria-label="New principal's name"
        placeholder="New principal"
        class="grow"
        required
        value={newName}
        onInput={(event) => setNewName(event.currentTarget.value)}
      />
      <button type="submit">Add</button>
    </form>
  );
  const items = principals.map((one) => {
    const asks = requests.filter(({ principal }) => principal === one.name).length;
    return {
      id: one.name,
      title: one.name,
      detail: `${grants.filter(({ principal }) => principal === one.name).length} grants${asks ? `, asks for ${asks}` : ""}`,
    };
  });

  // A request opens only at a click, so that none can appear with its Grant button under the pointer.
  return (
    <div class="stack">
      {requests.map((request) => (
        <section key={request.id} class="card request stack" aria-label={`Request ${request.id}`}>
          <div class="row">
            <h2 class="grow">
              {request.principal} asks for <code>{request.on}</code>
            </h2>
            <button
              type="button"
              aria-expanded={reviewing === request.id}
              onClick={() => setReviewing(reviewing === request.id ? undefined : request.id)}
            >
              Review
            </button>
          </div>
          {reviewing === request.id && (
            <>
              {request.reason && (
                <blockquote>
                  <small>In its own words</small>
                  <p>{request.reason}</p>
                </blockquote>
              )}
              <GrantForm principal={request.principal} request={request} {...targets} onDone={reload} />
            </>
          )}
        </section>
      ))}
      <ListDetail label="Principals" above={adding} items={items} chosen={name} choose={choose}>
        <ErrorText>{error}</ErrorText>
        {secrets && (
          <section class="card stack secrets" aria-label="New secrets">
            <h2>{secrets.name}'s secrets are shown only now</h2>
            <label>
              Credential, for MCP clients
              <input readOnly value={secrets.credential} />
            </label>
            <label>
              API key, for the SDKs
              <input readOnly value={secrets.apiKey} />
            </label>
            <div class="row">
              <button type="button" onClick={() => setSecrets(undefined)}>
                I have copied them
              </button>
            </div>
          </section>
        )}
        {name && (
          <div key={name} class="stack">
            <div class="row">
              <h2 class="grow">{name}</h2>
              {name !== OWNER && (
                <ConfirmButton
                  label="New secrets"
                  question="The old ones will stop working."
                  act={() => change(async () => setSecrets(await ask("rotateSecrets", { name })))}
                />
              )}
              <ConfirmButton
                label="Remove"
                question="Its grants, worlds and data go too."
                act={() => change(() => ask("removePrincipal", { name }))}
              />
            </div>
            <Table label={`Grants of ${name}`} headings={["On", "Verbs", "Limits", "Expires", "Action"]}>
              {grants
                .filter(({ principal }) => principal === name)
                .map(({ id, on, verbs, limits, expiresAt }) => (
                  <tr key={id}>
                    <td>
                      <code>{on}</code>
                    </td>
                    <td>{verbs.join(", ")}</td>
                    <td>
                      {Object.entries(limits)
                        .map(([limit, value]) => `${limit} ${JSON.stringify(value)}`)
                        .join(", ")}
                    </td>
                    <td>{expiresAt ? <Time at={expiresAt} /> : "Never"}</td>
                    <td>
                      <button
                        type="button"
                        aria-label={`Revoke ${on}`}
                        onClick={() => change(() => ask("revokeGrant", { id }))}
                      >
                        Revoke
                      </button>
                    </td>
                  </tr>
                ))}
            </Table>
            <details class="card">
              <summary>New grant</summary>
              <GrantForm
                key={granted}
                principal={name}
                {...targets}
                onDone={() => [setGranted(granted + 1), reload()]}
              />
            </details>
          </div>
        )}
      </ListDetail>
    </div>
  );
}
