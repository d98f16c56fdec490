import { custodyWords } from "../custody.js";
import { exitCodes, type Check, type Report, type Verdict } from "../index.js";
import { gravest, verdictOf } from "../reasons.js";
import { nextStep } from "./advice.js";
import { card, type Child, definitions, element, quoted, type Row } from "./dom.js";
import type { Request, Result } from "./examine.js";
import { particulars, story } from "./story.js";
import * as words from "./words.js";

/** What is announced, and what follows it. */
export type View = [verdict: HTMLElement, ...rest: HTMLElement[]];

export function waiting(text: string): View {
  return [element("p", "waiting", text)];
}

export function unreadable(message: string): View {
  return [banner("unreadable", words.verdicts.unreadable.title, words.verdicts.unreadable.meaning, why(message))];
}

/** Shows one result in full, or several under the gravest of their verdicts. */
export function results(all: Result[]): View {
  const [only, second] = all;
  if (only && !second) return [verdictBanner(only), ...details(only)];

  const having = (verdict: Verdict): Result[] => all.filter(({ report }) => report.verdict === verdict);
  const verdicts = (Object.keys(exitCodes) as Verdict[]).filter((verdict) => having(verdict).length > 0);
  const tally = verdicts.map((verdict) => `${having(verdict).length} ${verdict}`).join(", ");
  const meaning = "Each was checked on its own, with all else that you gave. Open one for its result.";
  return [
    banner(gravest(verdicts), `${all.length} packets: ${tally}`, meaning),
    ...verdicts.flatMap(having).map(folded),
  ];
}

function folded(result: Result): HTMLElement {
  const { packet, report } = result;
  const verdict = element("strong", `outcome ${report.verdict}`, titleOf(report));
  const caveats = [
    report.custody && custodyWords[report.custody][0],
    report.witnessed ? "witnessed" : "not shown to be witnessed",
  ];
  const note = element("small", "", caveats.filter(Boolean).join("; "));
  const summary = element("summary", "", verdict, " ", quoted(packet.name), note);
  return element("details", "result", summary, verdictBanner(result), ...details(result));
}

function banner(kind: keyof typeof words.verdicts, title: string, meaning: string, ...details: Child[]): HTMLElement {
  const text = element("div", "", element("h2", "", title), element("p", "", meaning), ...details);
  return element("section", `card banner ${kind}`, icon(words.verdicts[kind].mark, words.verdicts[kind].title), text);
}

function titleOf({ verdict, stale }: Report): string {
  return words.verdicts[verdict].title + (verdict === "valid" && stale ? ", as of its date" : "");
}

function hint(text: string): HTMLElement {
  return element("p", "hint", text);
}

function why(message: string): HTMLElement {
  return element("p", "", element("strong", "", "Why: "), words.finding(message));
}

function verdictBanner(result: Result): HTMLElement {
  const { report, request } = result;
  const { verdict, message, custody, asOf } = report;
  const { text, command } = nextStep(result);
  return banner(
    verdict,
    titleOf(report),
    words.verdicts[verdict].meaning,
    message && why(message),
    element(
      "p",
      "next",
      element("strong", "", "Next: "),
      text,
      command && element("small", "", "They make one with", element("code", "", command)),
    ),
    custody && element("p", `custody ${custody}`, words.sentence(custodyWords[custody].join(": "))),
    witnesses(report),
    report.witnessed && hint("That counts only if the witness policy is your own, and did not come with the packet."),
    request.digests.some((text) => text.includes("@")) &&
      hint("Only the image’s digest was compared. Compare its name below."),
    asOf && hint(`A key or approval withdrawn after ${words.when(asOf)} would not show here.`),
    request.dated && hint(`The time was taken to be ${words.when(request.at.toISOString())}, as you asked.`),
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

/** Returns all that follows the verdict. */
function details(result: Result): HTMLElement[] {
  const { report } = result;
  const { verdict, action, checks } = report;
  // The page keeps no state, so that check never runs.
  const shown = checks.filter(({ name }) => name !== "state").map((check) => checkItem(check, report));
  const unproved = [...(action?.limitations ?? []).map(words.limitation), ...words.limits];
  return [
    action && story(action, verdict),
    action && particulars(action, verdict),
    card("", "The checks", element("ul", "checks", ...shown)),
    card("", "What it does not prove", element("ul", "limits", ...unproved.map((text) => element("li", "", text)))),
    card("record", "For your records", definitions(record(result))),
  ].filter((section) => section !== undefined);
}

/** Says what was checked, for a printed copy. */
function record({ packet, request, report: { action, reason } }: Result): Row[] {
  const rows: Row[] = [["Packet", packet.name], ...inputs(request)];
  if (action) rows.push(["Action", action.id]);
  if (reason) rows.push(["Reason code", reason]);
  return rows;
}

function inputs({ others, digests, root, at, dated, allowStale }: Request): Row[] {
  return [
    ...others.map(({ role, name }): Row => [words.roles[role], name]),
    ...digests.map((digest): Row => ["Digest", digest]),
    ["Fingerprint", root],
    [dated ? "Time taken as" : "Checked on", words.when(at.toISOString())],
    ["Old evidence", allowStale ? "accepted" : "not accepted"],
  ];
}

/** The checks that read signatures as they were made, and so pass though a revocation undoes them. */
const revocable: readonly Check["name"][] = ["certificates", "decisions", "grant"];

function checkItem(check: Check, { verdict, checks }: Report): HTMLElement {
  const item = (className: string, mark: HTMLElement, note?: string): HTMLElement =>
    element("li", className, mark, element("div", "", words.checks[check.name], note && element("small", "", note)));
  switch (check.status) {
    case "passed":
      if (revocable.includes(check.name) && checks.some((c) => c.name === "revocation" && c.status === "failed")) {
        return item("blocked", icon("–", "Not established"), "Only as signed. What it rests on is not shown to stand");
      }
      return item(verdict === "valid" ? "valid" : "", icon("✓", "Passed"));
    case "blocked":
      return item("blocked", icon("–", "Not checked"), "Not checked, since an earlier check failed");
    case "not_run":
      return item("not_run", icon("–", "Not checked"), words.notRun[check.name]);
    case "failed": {
      const verdict = verdictOf(check.reason);
      return item(`problem ${verdict}`, icon(words.verdicts[verdict].mark, "Failed"), words.finding(check.message));
    }
  }
}

function icon(mark: string, label: string): HTMLElement {
  return Object.assign(element("span", "mark", mark), { role: "img", ariaLabel: label });
}
