import { custodyWords } from "../custody.js";
import type { Check, Report } from "../index.js";
import { verdictOf } from "../reasons.js";
import { card, type Child, definitions, element, quoted, type Row } from "./dom.js";
import { particulars, story } from "./story.js";
import * as words from "./words.js";

export function banner(kind: keyof typeof words.verdicts, suffix: string, ...details: Child[]): HTMLElement {
  const { mark, title, meaning } = words.verdicts[kind];
  const text = element("div", "", element("h2", "", title, suffix), element("p", "", meaning), ...details);
  return element("section", `card banner ${kind}`, icon(mark, title), text);
}

export function verdictBanner(report: Report): HTMLElement {
  const { verdict, reason, message, custody, asOf, stale } = report;
  return banner(
    verdict,
    verdict === "valid" && stale ? ", as of its date" : "",
    reason && element("p", "", element("strong", "", "Why: "), words.sentence(message ?? reason)),
    reason === "head_stale" && element("p", "", "Or add a newer journal above, or accept old evidence as of its date."),
    custody && element("p", "", element("strong", "", words.sentence(custodyWords[custody].join(": ")))),
    witnesses(report),
    asOf && element("p", "hint", `A key or approval withdrawn after ${words.when(asOf)} would not show here.`),
  );
}

function witnesses({ witnessed, checks }: Report): HTMLElement {
  if (!witnessed) {
    const failed = checks.some(({ name, status }) => name === "witnesses" && status === "failed");
    return element("p", "", failed ? "The witness policy is not met." : "No witness was checked.");
  }
  const names = witnessed.by.flatMap((name, i) => [i > 0 && ", ", quoted(name)]);
  return element(
    "p",
    "",
    "The log was witnessed by ",
    ...names,
    `, no later than ${words.when(witnessed.noLaterThan)}.`,
  );
}

/** Returns all that follows the verdict. The rows say what was checked, for a printed copy. */
export function details({ verdict, reason, action, checks }: Report, checked: Row[]): HTMLElement[] {
  // The page keeps no state, so that check never runs.
  const shown = checks.filter(({ name }) => name !== "state");
  const record = [...checked];
  if (action) record.push(["Action", action.id]);
  if (reason) record.push(["Reason code", reason]);
  return [
    action && story(action, verdict),
    action && particulars(action, verdict),
    card("", "The checks", element("ul", "checks", ...shown.map(checkItem))),
    card(
      "",
      "What a packet does not prove",
      element("ul", "limits", ...words.limits.map((text) => element("li", "", text))),
    ),
    card("", "For your records", definitions(record)),
  ].filter((section) => section !== undefined);
}

function checkItem(check: Check): HTMLElement {
  const item = (className: string, mark: HTMLElement, note?: string): HTMLElement =>
    element("li", className, mark, element("div", "", words.checks[check.name], note && element("small", "", note)));
  switch (check.status) {
    case "passed":
      return item("passed", icon("✓", "Passed"));
    case "blocked":
      return item("blocked", icon("–", "Not checked"), "Not checked, since an earlier check failed");
    case "not_run":
      return item("not_run", icon("–", "Not checked"), words.notRun[check.name]);
    case "failed": {
      const verdict = verdictOf(check.reason);
      return item(`problem ${verdict}`, icon(words.verdicts[verdict].mark, "Failed"), words.sentence(check.message));
    }
  }
}

function icon(mark: string, label: string): HTMLElement {
  return Object.assign(element("span", "mark", mark), { role: "img", ariaLabel: label });
}
