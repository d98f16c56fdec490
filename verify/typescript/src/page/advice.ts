// What to do about each result.
import { skew } from "../encodings/time.js";
import type { Reason } from "../index.js";
import { type Result, withRole } from "./examine.js";
import type { Given } from "./given.js";
import { when } from "./words.js";

export interface Step {
  readonly text: string;
  /** What the organization runs, to give what the text asks for. */
  readonly command?: string;
}

/** The reasons that a lost line can give. */
const ofLoss: readonly Reason[] = [
  "root_mismatch",
  "statement_missing",
  "journal_missing",
  "journal_incomplete",
  "proof_missing",
  "head_revoked",
  "head_stale",
  "witness_missing",
];

const exportJournal = "countersign journal export -o journal.jsonl PACKET";
const names = (files: readonly Given[]): string => files.map(({ name }) => name).join(", ");

export function nextStep(result: Result): Step {
  const { packet, request, report } = result;
  const { reason } = report;
  const journals = withRole(request.others, "journal");
  const damaged = [packet, ...journals].find(({ damagedLine }) => damagedLine);
  if (damaged?.damagedLine && (!reason || ofLoss.includes(reason))) {
    const cause = `Line ${damaged.damagedLine} of ${damaged.name} cannot be read, so the file is cut short or damaged.`;
    return { text: `${cause} Get a new copy of it${reason ? "" : ", in case a later withdrawal was lost"}.` };
  }

  switch (reason) {
    case undefined:
      return report.stale
        ? {
            text: "To learn what was withdrawn since, ask the organization for a fresh journal.",
            command: exportJournal,
          }
        : { text: "Check below that this is the action that you meant, and keep the packet with the fingerprint." };
    case "root_mismatch":
      return anotherRoot(result);
    case "statement_missing":
      return { text: "A record was altered or taken out, or the file is cut short. Ask for a new copy of the packet." };
    case "signature_invalid":
    case "statement_malformed":
    case "link_mismatch":
    case "proof_invalid":
      return {
        text: "It was altered, or was never properly signed. Ask the organization for the packet again, and tell them what you received.",
      };
    case "packet_ambiguous":
      return { text: "Packets were joined into one file. Add each as a file of its own." };
    case "revoked":
      return {
        text: "The organization withdrew something that this action rests on, and a new copy will not change that. Ask them why, and whether the action was done again.",
      };
    case "artifact_mismatch":
      return unpublished(result);
    case "root_forked":
    case "journal_forked":
      return {
        text: "The organization’s keys have signed two histories that disagree. Keep these files as they are, and report it to whoever gave you the fingerprint.",
      };
    case "head_stale":
      return outOfDate(result, journals);
    case "journal_missing":
    case "journal_incomplete":
    case "journal_rolled_back":
    case "head_revoked":
    case "proof_missing":
      return freshJournal(journals, "does not settle it");
    case "witness_missing":
      return isEarly(result)
        ? wrongTime(result)
        : {
            text: "Check that the witness policy is the one that you meant. If it is, ask the organization for evidence that those witnesses have cosigned.",
          };
    case "unsupported":
      return {
        text: "It uses something that this page does not know. Get the page from a newer release of Countersign.",
      };
    case "not_enforced":
      return {
        text: "The rules were only on trial, and could not have stopped it. Do not count it as an approved action.",
      };
    case "outcome_failed":
      return {
        text: "The action is recorded as failed. Do not count it as done. If it was tried again, ask for that packet.",
      };
    case "outcome_unobserved":
      return {
        text: "Nobody was set to observe the result. Look at the target yourself to learn whether it took effect.",
      };
    case "outcome_unresolved":
      return {
        text: "Look at the target before anyone tries it again. If the organization has since settled it, ask for a new packet.",
      };
    default:
      return {
        text: "The signed records break the organization’s own rules. Keep the packet, and ask the organization to explain it.",
      };
  }
}

/** It does not show the packet's own fingerprint, which the user might then paste. */
function anotherRoot({ packet }: Result): Step {
  if (!packet.hasRoot)
    return { text: `${packet.name} lacks its root, so it is cut short or altered. Get a new copy of it.` };
  return {
    text: "Compare the fingerprint with the one that the organization gave you. If it is right, the packet is someone else’s or was altered. Never take a fingerprint from the packet’s sender alone.",
  };
}

function unpublished({ request, report: { action } }: Result): Step {
  const published = action?.files?.map(({ digest }) => digest) ?? [action?.artifact];
  const strays = withRole(request.others, "artifact").filter(({ digest }) => !published.includes(digest));
  if (strays.length === 0) {
    return {
      text: "Do not use what has that digest on the strength of this packet. Check the digest, and that the packet is the one for it.",
    };
  }
  return {
    text: `This action did not publish ${names(strays)}, so the packet is no reason to trust that. If you did not mean it as a published file, remove it above or say what it is.`,
  };
}

function isEarly({ request, report }: Result): boolean {
  return Date.parse(report.asOf ?? "") > request.at.getTime() + skew * 1000;
}

function wrongTime({ request, report }: Result): Step {
  const [now, made] = [when(request.at.toISOString()), when(report.asOf ?? "")];
  return {
    text: request.dated
      ? `You asked about ${now}, but the evidence is from ${made}. Give a later time, or none.`
      : `This computer’s clock says ${now}, but the evidence is from ${made}. Set the clock right. If it is right, the organization’s is wrong.`,
  };
}

function outOfDate(result: Result, journals: readonly Given[]): Step {
  if (isEarly(result)) return wrongTime(result);
  const { report } = result;
  const accept = "Or accept old evidence as of its date, above.";
  if (report.checks.some(({ name, status }) => name === "inclusion" && status === "passed")) {
    return {
      text: `The witnesses last saw this log over a day ago. Ask the organization for evidence that they have cosigned since. ${accept}`,
    };
  }
  const fault = report.stale ? "is out of date too" : "is fresh, but was not made for this packet";
  const { text } = freshJournal(journals, fault);
  return { text: `${text} ${accept}`, command: exportJournal };
}

/** Asks for a journal, or says what is wrong with the one that the user added. */
function freshJournal(added: readonly Given[], fault: string): Step {
  const text =
    added.length > 0
      ? `The journal that you added (${names(added)}) ${fault}. Ask the organization for a new one for this packet, and put it in that one’s place.`
      : "Ask the organization for a fresh journal for this packet, and add it here.";
  return { text, command: exportJournal };
}
