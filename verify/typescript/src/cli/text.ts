import { custodyWords } from "../custody.js";
import { short } from "../encodings/id.js";
import type { Action, Check, Report } from "../index.js";
import { fieldRows } from "../report.js";
import { visible } from "../visible.js";

/** Returns a report for a terminal. If it is brief, it is one line. */
export function formatReport(path: string, report: Report, brief: boolean): string {
  const { verdict, reason, message, asOf, stale, action, checks } = report;
  const why = reason ? `: ${message ?? ""} [${reason}]` : stale ? ` as of ${asOf ?? ""}` : "";
  const caution = verdict === "invalid" || verdict === "incomplete" ? ["  The packet says, unproved:"] : [];
  const details = [...(action ? [...caution, ...table(rowsOf(action)), ""] : []), ...table(checks.map(rowOf))];
  const first = `${path}: ${verdict}${why}`;
  const custody = report.custody ? [custodyWords[report.custody]] : [];
  const lines = brief
    ? [[first, ...custody.map(([name]) => name), witnessesOf(report)].join("; ")]
    : [first, ...custody.map((words) => `  ${words.join(": ")}`), `  ${witnessesOf(report)}`, ...details];
  return lines.map((line) => visible(line) + "\n").join("");
}

function witnessesOf({ witnessed, checks }: Report): string {
  if (witnessed) return `log witnessed by ${witnessed.by.join(", ")}, no later than ${witnessed.noLaterThan}`;
  const failed = checks.some(({ name, status }) => name === "witnesses" && status === "failed");
  return failed ? "the witness policy is not met" : "no witness was checked";
}

type Row = [label: string, value: string];

function jobRows({ rule, issuer, claims }: NonNullable<Action["job"]>): Row[] {
  return [
    ["job", `under the rule ${rule}; the authority says that ${issuer} vouched for this`],
    ...Object.entries(claims).map(([name, value]): Row => [`  ${name}`, value]),
  ];
}

function decisionRow({ kind, approver, notBefore, reason }: Action["decisions"][number]): Row {
  return ["decision", `${kind}, by ${approver} at ${notBefore}${reason ? `: ${reason}` : ""}`];
}

function rowsOf(action: Action): Row[] {
  const { binding, decisions } = action;
  const approvers = decisions.map(({ approver }) => approver).join(", ") || "nobody";
  return [
    ["action", `${action.tool} by ${action.actor} (${short(action.id)})`],
    // Indented, so that a field named "outcome" cannot pose as the row below.
    ...fieldRows(action).map(([name, value]): Row => [`  ${name}`, value]),
    ...(action.job ? jobRows(action.job) : []),
    ["decided by", `${approvers}, under binding ${binding.name} version ${binding.version}`],
    ...decisions.map(decisionRow),
    ["outcome", `${action.outcome} (${action.dispatch}) at ${action.sealedAt}; independence ${action.independence}`],
  ];
}

function rowOf(check: Check): Row {
  return [check.status.replace("_", " "), check.status === "failed" ? `${check.name}: ${check.message}` : check.name];
}

function table(rows: Row[]): string[] {
  const width = rows.reduce((widest, [label]) => Math.max(widest, label.length), 0);
  return rows.map(([label, value]) => `  ${label.padEnd(width)}  ${value}`);
}
