import { ROOT } from "../../test/support/host.ts";
import { example } from "../../test/support/trials.ts";
import { builtRelease, RELEASE } from "../released.js";
import { judged } from "../report.js";
import { requireCores, timeTrials } from "../timed-trials.js";

const TRIALS = 100;
const CORE = "0";
const MAX_SECONDS_A_PARCEL = 4;
const MIN_SPEEDUP = 2.5;
const MIN_SUCCESS = 0.99;

let table;

/** The benchmark `trials` shows this table too. It is measured once. */
export function* run() {
  table ??= measure();
  yield table;
}

function measure() {
  requireCores(CORE);
  const [released, ours] = [builtRelease(), ROOT].map((root) => ({ root, runs: [] }));
  // In this order, a machine that slows down or speeds up steadily favours neither.
  for (const { root, runs } of [released, ours, ours, released])
    runs.push(timeTrials(root, { ...example("sort-parcels"), trials: TRIALS, seed: runs.length * TRIALS }, CORE));
  const [before, now] = [released, ours].map(figuresOf);
  const speedup = now.rate / before.rate;
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const row = (name, target, old, present) => ({
    Figure: name,
    [`Release ${RELEASE.version}`]: old,
    Now: present,
    Target: target,
  });
  return {
    title: `${2 * TRIALS} trials of sorting six parcels on one core, start-up included`,
    rows: [
      row(
        "Simulated seconds a parcel",
        MAX_SECONDS_A_PARCEL.toFixed(1),
        before.parcelSeconds.toFixed(2),
        judged(now.parcelSeconds.toFixed(2), now.parcelSeconds <= MAX_SECONDS_A_PARCEL),
      ),
      row(
        `Sorting trials a second beside release ${RELEASE.version} (commit ${RELEASE.commit}), in one run`,
        `${MIN_SPEEDUP}×`,
        before.rate.toFixed(2),
        judged(`${now.rate.toFixed(2)}, ${speedup.toFixed(2)}×`, speedup >= MIN_SPEEDUP),
      ),
      row(
        "Success",
        percent(MIN_SUCCESS),
        percent(before.success),
        judged(percent(now.success), now.success >= MIN_SUCCESS),
      ),
    ],
  };
}

function figuresOf({ runs }) {
  const total = (figure) => runs.reduce((sum, summary) => sum + figure(summary), 0);
  const trials = total(({ completed }) => completed);
  return {
    rate: trials / total(({ seconds }) => seconds),
    success: total(({ successes }) => successes) / trials,
    parcelSeconds: total(({ metrics }) => metrics["seconds a parcel"].mean) / runs.length,
  };
}
