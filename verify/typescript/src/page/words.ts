// What the page says, for a reader who does not know the format.
import type { Action, CheckName, Decision, Scope, Verdict } from "../index.js";
import { clockAdvice, refreshAdvice } from "../reasons.js";
import type { Role } from "./given.js";

export const verdicts: Record<Verdict | "unreadable", { mark: string; title: string; meaning: string }> = {
  valid: {
    mark: "✓",
    title: "Valid",
    meaning: "The action was approved as the rules require, and an observer with its own key saw the expected result.",
  },
  unconfirmed: {
    mark: "!",
    title: "Unconfirmed",
    meaning: "The evidence is genuine, but it does not show a confirmed result under enforced rules.",
  },
  incomplete: {
    mark: "?",
    title: "Incomplete",
    meaning: "Something that the checks need is missing or out of date, so there is no answer yet.",
  },
  invalid: {
    mark: "✕",
    title: "Invalid",
    meaning: "Do not rely on this evidence as it is.",
  },
  unreadable: { mark: "!", title: "Nothing was checked", meaning: "What you gave could not be read." },
};

export const roles: Record<Role, string> = {
  packet: "Packet",
  journal: "Journal",
  policy: "Witness policy",
  artifact: "Published file",
};

/** Questions, since a failed check written as a statement would read as its opposite. */
export const checks: Record<CheckName, string> = {
  root: "Is it from the fingerprint’s owner?",
  signatures: "Is every record signed and unaltered?",
  certificates: "Was every key fit for use at the time?",
  action: "Do the rules cover this action?",
  evidence: "Does the permission cite the required evidence?",
  decisions: "Did the right approvers agree?",
  grant: "Was the permission good when used?",
  claim: "Did the right sender use it, within any limits?",
  probe: "Did the named observer look, in time?",
  manifest: "Does the account fit what was seen?",
  artifact: "Did it publish each file or digest given?",
  journal: "Is the list of withdrawals genuine?",
  state: "Does it agree with earlier evidence?",
  inclusion: "Is it in the signed log?",
  revocation: "Do its keys and approvals stand?",
  witnesses: "Did enough witnesses see the same log?",
  enforcement: "Were the rules enforced?",
  outcome: "Was the result confirmed?",
};

/** Why a check had nothing to compare. */
export const notRun: Partial<Record<CheckName, string>> = {
  evidence: "The rules required none, or were only on trial",
  decisions: "The rules were only on trial, so no approval was required",
  probe: "Nothing was observed",
  artifact: "No file or digest was given",
  witnesses: "No witness policy was given",
};

export const schemes: Record<Decision["scheme"], string> = {
  ed25519: "a signing key",
  "ecdsa-p256": "a signing key",
  sshsig: "an SSH key",
  webauthn: "a passkey",
};

export const kinds: Record<Decision["kind"], string> = {
  exact: "Exact",
  standing: "Standing",
  automated: "Automated",
};

export function rule({ equals, pattern, min, max }: NonNullable<Scope["match"]>[string]): string {
  const terms = [
    equals && `is ${equals.map((value) => JSON.stringify(value)).join(" or ")}`,
    pattern && `fits ${JSON.stringify(pattern)}`,
    min && `is at least ${min}`,
    max && `is at most ${max}`,
  ];
  return terms.filter(Boolean).join(", and ") || "is present";
}

export function limit({ per, sum, max = "", count = 0, by, hard }: NonNullable<Scope["limits"]>[number]): string {
  const most = sum ? `${sum} adds up to at most ${max}` : `at most ${counted(count, "call")}`;
  return `${most} in any ${span(per)}${by ? `, for each ${by}` : ""}${hard ? " (hard)" : ""}`;
}

function span(seconds: number): string {
  const units = Object.entries({ day: 86400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds % length === 0) ?? ["second", 1];
  // A limit slides by the second, so "any day" would be taken for less than it is.
  if (seconds === 86400) return "24 hours";
  return seconds === length ? unit : counted(seconds / length, unit);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export const fileOutcomes: Record<Action["outcome"], string> = {
  confirmed: "Seen in place",
  failed: "Failed",
  unobserved: "Not observed",
  unresolved: "Not known to be in place",
};

export const dispatches: Record<Action["dispatch"], string> = {
  ACKNOWLEDGED: " says that it sent it, and that the target accepted it.",
  REJECTED: " says that it sent it, and that the target answered with a refusal.",
  NOT_SENT: " says that it did not send it.",
  DISPATCH_UNKNOWN: " has no answer from the target that settles whether it arrived.",
};

export function outcome(action: Action): string {
  const looked = action.probe !== undefined;
  switch (action.outcome) {
    case "confirmed":
      return "The expected result was seen";
    case "unobserved":
      return "Nobody was set to observe the result";
    case "unresolved":
      if (action.files) return "Not every file of the set is known to be in place. Each is listed below";
      return looked
        ? "What was seen is not the expected result, so it may or may not have taken effect"
        : "No observation is recorded, so it may or may not have taken effect";
    case "failed":
      if (looked) return "It is recorded as failed, with what the observer saw";
      return `It failed, on the word of the ${action.dispatch === "NOT_SENT" ? "sender" : "target"} alone`;
  }
}

export const independences = new Map([
  ["logical", "The observer has its own key, but may run in the same program as the sender."],
  ["process", "The observer says that it runs as a separate program."],
  ["container", "The observer says that it runs in a separate container."],
  ["network", "The observer says that it runs elsewhere on the network."],
  ["organizational", "The observer’s certificate names another organization than the sender’s."],
]);

const limitations = new Map([
  ["observed_once", "That the result held at any other time. The observer’s record is of one moment."],
  ["state_not_cause", "That this action caused what the observer saw. Something else may have brought it about."],
  ["no_observation", "What the target holds. No observation is recorded."],
  ["not_enforced", "That the rules could have stopped it. They were only on trial."],
  ["break_glass", "That the usual rules would have allowed it. It ran under emergency rules."],
  [
    "no_compare_and_swap",
    "That nobody else set the tag just before the write, or has moved it since. A registry cannot rule that out.",
  ],
]);

/** Words one of a manifest's limitations. A later release may have more. */
export function limitation(code: string): string {
  return limitations.get(code) ?? `Whatever it means by ${JSON.stringify(code)}, which this page does not know.`;
}

export const limits = [
  "That nothing else happened. One packet covers one action, and shows no change made by another route.",
  "That the result still stands. It may have been undone since it was seen.",
  "That an approver read or understood the request. A signature shows only whose key was used.",
  "That names and times are true. They are the organization’s own word.",
];

/** Writes a time from a report as "4 January 2027, 10:00:05 UTC". */
export function when(time: string): string {
  const day = new Date(time).toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" });
  return `${day}, ${time.slice(11, 19)} UTC`;
}

/** Words a check's message, less its advice for a command line. It may begin with a name, so it gains no capital. */
export function finding(message: string): string {
  const advice = [refreshAdvice, clockAdvice].find((text) => message.endsWith(`: ${text}`));
  const text = advice ? message.slice(0, -advice.length - 2) : message;
  return `${text.replace(/(?<= (?:on|at|from|to) )\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, when)}.`;
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}
