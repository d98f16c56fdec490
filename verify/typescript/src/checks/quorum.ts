// The end of check 6.
import { equal } from "../encodings/bytes.js";
import { demand } from "../reasons.js";
import type { Chain } from "./chain.js";
import type { Certificate } from "./open.js";

export function checkQuorum({ binding, tool, decisions }: Chain): void {
  const { mode, threshold, groups } = binding.gate;
  const approvers = decisions.map(({ by }) => by);
  const humanNeeded =
    mode === "accountable-human" || tool.protected || binding.breakGlass || binding.combination.length > 0;
  const automated = approvers.some(({ human }) => !human);
  if (automated && !humanNeeded) return;

  const people = peopleAmong(approvers);
  demand(people.length > 0 || !automated, "human_required", "a person had to approve, and none did");
  demand(
    people.length >= threshold,
    "approval_missing",
    `it has ${people.length} of the ${threshold} approvals that it needs`,
  );
  demand(
    canSeat(groups, people),
    "approval_missing",
    `it needs a different approver from each of ${groups.join(", ")}`,
  );
}

function peopleAmong(approvers: readonly Certificate[]): Certificate[] {
  const people: Certificate[] = [];
  for (const approver of approvers) {
    const counted = people.some(
      ({ principal, key }) => principal === approver.principal || equal(key.public, approver.key.public),
    );
    if (approver.human && !counted) people.push(approver);
  }
  return people;
}

/** Says whether each group can have a person of its own, moving those already seated where that makes room. */
function canSeat(groups: readonly string[], people: readonly Certificate[]): boolean {
  const seats = new Map<Certificate, string>();
  const fill = (group: string, asked: Set<Certificate>): boolean =>
    people.some((person) => {
      if (asked.has(person) || !person.groups.includes(group)) return false;
      asked.add(person);
      const left = seats.get(person);
      if (left !== undefined && !fill(left, asked)) return false;
      seats.set(person, group);
      return true;
    });
  return groups.every((group) => fill(group, new Set()));
}
