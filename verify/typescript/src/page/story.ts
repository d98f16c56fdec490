// What the statements say, told in order.
import type { Action, Decision, Scope, Verdict } from "../index.js";
import { card, type Child, definitions, element, quoted, type Row } from "./dom.js";
import * as words from "./words.js";

const isProven = (verdict: Verdict): boolean => verdict === "valid" || verdict === "unconfirmed";

export function story(action: Action, verdict: Verdict): HTMLElement {
  const { binding, probe, job } = action;
  const proven = isProven(verdict);
  const steps = [
    step(
      "Requested",
      line(words.when(action.proposedAt), quoted(action.actor), " asked for ", quoted(action.tool), "."),
      job && line("That is the authority’s word.", "It was a job that ", quoted(job.issuer), " vouched for."),
    ),
    step(
      "Decided",
      ...action.decisions.map((decided) => decision(decided, action.work, proven)),
      action.decisions.length === 0 && line("", "It cites no approval."),
      line(
        binding.breakGlass ? "These are emergency rules." : "",
        "The rules were ",
        quoted(binding.name),
        ", version ",
        quoted(binding.version),
        ", owned by ",
        quoted(binding.owner),
        ".",
      ),
    ),
    step("Attempted", line(words.when(action.claimedAt), quoted(action.gateway), words.dispatches[action.dispatch])),
    step(
      "Result",
      line(words.when(action.sealedAt), words.outcome(action), "."),
      !!probe && line(words.independences.get(action.independence) ?? "", quoted(probe), " was the observer."),
    ),
  ];
  return card(
    verdict,
    proven ? "What happened" : "What the packet claims",
    !proven && element("p", "caution", "The checks did not all pass, so none of this is established."),
    element("ol", "timeline", ...steps),
  );
}

function step(title: string, ...lines: Child[]): HTMLElement {
  return element("li", "", element("h3", "", title), element("div", "", ...lines));
}

function line(note: string, ...text: Child[]): HTMLElement {
  return element("p", "", ...text, note && element("small", "", note));
}

function decision(decided: Decision, work: string, proven: boolean): HTMLElement {
  const { approver, kind, human, scheme, notBefore, reason, doctrine, scope } = decided;
  const who = human ? ", a person," : ", an automated approver,";
  // A packet that failed its checks may be citing a refusal.
  const did = proven ? "approved" : "signed a decision on";
  const what = scope ? "a class of actions, not this one in particular" : "this action";
  return element(
    "div",
    "decision",
    line(
      `${words.when(notBefore)} by the signer’s clock, with ${words.schemes[scheme]}`,
      element("span", "kind", words.kinds[kind]),
      " ",
      quoted(approver),
      `${who} ${did} ${what}.`,
    ),
    !!doctrine && line("", "The clause that decided: ", quoted(doctrine)),
    reason
      ? line("", "Reason: ", element("q", "", quoted(reason)))
      : human && element("small", "", "No reason is given."),
    scope && definitions(scopeRows(decided, scope, work)),
    scope?.limits && element("small", "", "Only an audit checks that the limits over time were kept."),
  );
}

function scopeRows({ notAfter, use }: Decision, scope: Scope, work: string): Row[] {
  const { actor, profile, tool, match = {}, maxEffects, limits = [] } = scope;
  const most = maxEffects ? `at most ${maxEffects}` : "any number";
  return [
    ["Covers", `${tool ?? "every tool of these rules"} by ${actor} (profile ${profile}), in the work ${work}`],
    ...Object.entries(match).map(([name, rule]): Row => ["Only if", `${name} ${words.rule(rule)}`]),
    ...limits.map((limit): Row => ["Limit", words.limit(limit)]),
    ["Uses", use ? `${most}; the authority counts this as number ${use}` : most],
    ["Until", words.when(notAfter)],
  ];
}

export function particulars(action: Action, verdict: Verdict): HTMLElement | undefined {
  const { fields, files, job, observed = {}, evidence } = action;
  // A set has a list of its own, in place of the field that holds it.
  const rowsOf = (all: Record<string, string>) =>
    Object.entries(all).filter(([name]) => !files || name !== "artifacts");
  const tables = [
    ...table("What was asked for", rowsOf(fields)),
    ...(files ? [element("h3", "", `The set of ${words.counted(files.length, "file")}`), set(files, verdict)] : []),
    ...table("What the observer saw", rowsOf(observed)),
    ...(job ? table(`The job’s claims, under the rule ${job.rule}`, Object.entries(job.claims)) : []),
    ...table(
      "Supporting evidence, by signer",
      evidence.map((item) => [item.signer, `${item.predicateType} about ${item.subject}`]),
    ),
  ];
  return tables.length > 0
    ? card("particulars", isProven(verdict) ? "The particulars" : "The particulars that it claims", ...tables)
    : undefined;
}

function set(files: NonNullable<Action["files"]>, verdict: Verdict): HTMLElement {
  const items = files.map(({ name, size, digest, dispatch, outcome }) => {
    const word = dispatch === "NOT_SENT" ? "Not sent" : words.fileOutcomes[outcome];
    const tone = outcome === "confirmed" ? (verdict === "valid" ? "valid" : "") : "unconfirmed";
    return element(
      "li",
      "",
      quoted(name),
      element("span", `outcome ${tone}`, isProven(verdict) ? word : `Claimed: ${word.toLowerCase()}`),
      element("small", "", `${words.counted(size, "byte")}, `, element("code", "", digest)),
    );
  });
  return element("ul", "set", ...items);
}

function table(title: string, rows: Row[]): HTMLElement[] {
  return rows.length > 0 ? [element("h3", "", title), definitions(rows)] : [];
}
