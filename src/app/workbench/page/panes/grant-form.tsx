import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { GrantLimits } from "../../../../platform/access/grants.ts";
import type { GrantRequest } from "../../grant-requests.ts";
import { ask, type Overview, type Result } from "../connection.ts";
import { useAttempt, useLoaded } from "../hooks.ts";
import { ErrorText } from "../widgets.tsx";
import { describeUnit } from "./units.tsx";

const DURATIONS_S = [900, 3600, 8 * 3600, 7 * 86_400, null];
const WARNINGS: Record<string, string> = {
  drop: "drop lets it turn the torque off, so that the arm falls.",
  write: "write lets it replace those files.",
  publish: "publish serves its sites, old and new, to whoever can reach this host.",
  manage: "manage lets it read and clear everyone's messages.",
};

function durationText(seconds: number | null): string {
  if (seconds === null) return "Never";
  const [size, unit] = (
    [
      [86_400, "day"],
      [3600, "hour"],
      [60, "minute"],
    ] as const
  ).find(([least]) => seconds >= least) ?? [1, "second"];
  return new Intl.RelativeTimeFormat("en").format(+(seconds / size).toFixed(1), unit);
}

interface GrantFormProps {
  principal: string;
  request?: GrantRequest;
  kinds: Result<"access">["kinds"];
  accounts: Result<"access">["accounts"];
  units: Overview["units"];
  onDone(): void;
}

/** For a new grant, or filled in from an agent's request. */
export function GrantForm({ principal, request, kinds, accounts, units, onDone }: GrantFormProps): VNode {
  const { maxSpeed: askedSpeed = 0.25, recipients: askedRecipients = [], ...askedLimits } = request?.limits ?? {};
  const [on, setOn] = useState(request?.on ?? "");
  const [chosen, setChosen] = useState(request?.verbs ?? []);
  const [seconds, setSeconds] = useState(request ? request.seconds : 3600);
  const [percent, setPercent] = useState(String(100 * askedSpeed));
  const [more, setMore] = useState(Object.keys(askedLimits).length ? JSON.stringify(askedLimits) : "");
  const [recipients, setRecipients] = useState(askedRecipients.join(", "));
  const { attempt, error, busy } = useAttempt();
  const kind = kinds.find(({ target }) => target.split(":")[0] === on.split(":")[0]);
  const unit = units.find(({ name }) => on === `unit:${name}`);
  const account = accounts.find((one) => one.on === on);
  const verbs = chosen.filter((verb) => kind?.verbs.includes(verb));
  const moves = !!unit && verbs.some((verb) => ["arm", "command", "run"].includes(verb));
  const mails = !!kind?.limits.includes("recipients") && verbs.includes("send");
  const otherLimits = kind?.limits.filter((limit) => limit !== "maxSpeed" && limit !== "recipients") ?? [];
  const limitsOfForm = (): GrantLimits => ({
    ...(otherLimits.length && JSON.parse(more || "{}")),
    ...(moves && { maxSpeed: +percent / 100 }),
    ...(mails && { recipients: recipients.split(/[\s,;]+/).filter(Boolean) }),
  });
  // A form that is still being filled in has no result to show.
  const { value: resulting, error: formError } = useLoaded(
    async () => ask("resultingLimits", { principal, on, verbs, limits: limitsOfForm(), seconds }),
    [principal, on, verbs.join(), percent, recipients, more],
  );
  const suggestions = [
    ...units.map(({ name }) => `unit:${name}`),
    ...accounts.map((one) => one.on),
    ...kinds.map(({ target }) => target),
  ];
  const id = request?.id ?? "new";
  const submit = (event: Event): void => {
    event.preventDefault();
    const grant = async (): Promise<void> => {
      const limits = limitsOfForm();
      const version = (unit ?? account)?.version;
      await ask("addGrant", { principal, on, verbs, limits, seconds, version, request: request?.id });
      onDone();
    };
    if (!busy) void attempt(grant);
  };

  return (
    <form class="stack" onSubmit={submit}>
      <div class="fields">
        <label>
          On
          <input
            required
            list={`targets-${id}`}
            placeholder="unit:NAME"
            value={on}
            onInput={(event) => setOn(event.currentTarget.value)}
          />
          <datalist id={`targets-${id}`}>
            {suggestions.map((target) => (
              <option key={target} value={target} />
            ))}
          </datalist>
        </label>
        <label>
          Expires
          <select value={String(seconds)} onChange={(event) => setSeconds(JSON.parse(event.currentTarget.value))}>
            {[...new Set([...DURATIONS_S, seconds])].map((duration) => (
              <option key={duration} value={String(duration)}>
                {durationText(duration)}
              </option>
            ))}
          </select>
        </label>
        {moves && (
          <label>
            Top speed, %
            <input
              type="number"
              required
              min="1"
              max="100"
              step="any"
              value={percent}
              onInput={(event) => setPercent(event.currentTarget.value)}
            />
          </label>
        )}
      </div>
      {mails && (
        <label>
          Recipients: addresses, domains as @example.com, or * for anyone
          <input required value={recipients} onInput={(event) => setRecipients(event.currentTarget.value)} />
        </label>
      )}
      {otherLimits.length > 0 && (
        <label>
          Limits, as JSON: {otherLimits.join(", ")}
          <input value={more} placeholder="None" onInput={(event) => setMore(event.currentTarget.value)} />
        </label>
      )}
      <fieldset class="row" aria-label="Verbs">
        {kind?.verbs.map((verb) => (
          <label key={verb} class="inline">
            <input
              type="checkbox"
              checked={verbs.includes(verb)}
              onChange={({ currentTarget: { checked } }) =>
                setChosen(checked ? [...verbs, verb] : verbs.filter((other) => other !== verb))
              }
            />
            {verb}
          </label>
        ))}
      </fieldset>
      {(unit || account || verbs.some((verb) => verb in WARNINGS)) && (
        <p>
          {unit && `${unit.name} is the ${describeUnit(unit)}. `}
          {account && `${on} is ${account.about}. `}
          {verbs.map((verb) => WARNINGS[verb]).join(" ")}
        </p>
      )}
      {resulting?.limits && !formError && (
        <p role="status">
          {principal} already holds a grant on {on}. Verbs add up, and the tightest limits hold, which will be:{" "}
          <code>{Object.keys(resulting.limits).length ? JSON.stringify(resulting.limits) : "none"}</code>. Revoke the
          old grant to lift its limits.
        </p>
      )}
      <ErrorText>{error}</ErrorText>
      <div class="row">
        <button type="submit" class="primary">
          Grant to {principal}
        </button>
        {request && (
          <button type="button" onClick={() => attempt(() => ask("denyRequest", { id }))}>
            Deny
          </button>
        )}
      </div>
    </form>
  );
}
