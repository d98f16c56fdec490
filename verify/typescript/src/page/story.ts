// What the statements say, told in order.
import type { Action, Decision, Verdict } from "../index.js";
import { fieldRows } from "../report.js";
import { card, type Child, definitions, element, quoted, type Row } from "./dom.js";
import * as words from "./words.js";

const isProven = (verdict: Verdict): boolean => verdict === "valid" || verdict === "unconfirmed";

export function story(action: Action, verdict: Verdict): HTMLElement {
  const { binding, probe } = action;
  const proven = isProven(verdict);
  const steps = [
    step(
      "Requested",
      line(words.when(action.proposedAt), quoted(action.actor), " asked for ", quoted(action.tool), "."),
    ),
    step(
      "Decided",
      ...action.decisions.map((decided) => decision(decided, proven)),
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

function decision({ approver, human, scheme, standing, notBefore }: Decision, proven: boolean): HTMLElement {
  const who = human ? ", a person," : ", an automated rule,";
  // A packet that failed its checks may be citing a refusal.
  const did = proven ? "approved" : "signed a decision on";
  const what = standing ? "actions like this one" : "this action";
  return line(`${words.when(notBefore)}, with ${words.schemes[scheme]}`, quoted(approver), `${who} ${did} ${what}.`);
}

export function particulars(action: Action, verdict: Verdict): HTMLElement | undefined {
  const { files, observed = {}, evidence } = action;
  const tables = [
    ...table("What was asked for", fieldRows(action)),
    ...table("What the observer saw", files ? [] : Object.entries(observed)),
    ...table(
      "Supporting evidence, by signer",
      evidence.map((item) => [item.signer, `${item.predicateType} about ${item.subject}`]),
    ),
  ];
  return tables.length > 0
    ? card("", isProven(verdict) ? "The particulars" : "The particulars that it claims", ...tables)
    : undefined;
}

function table(title: string, rows: Row[]): HTMLElement[] {
  return rows.length > 0 ? [element("h3", "", title), definitions(rows)] : [];
}
