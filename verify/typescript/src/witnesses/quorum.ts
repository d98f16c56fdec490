import { hex } from "../encodings/bytes.js";
import type { NoteKey } from "./key.js";

export interface Witness {
  readonly name: string;
  readonly key: NoteKey;
}

export interface Group {
  readonly count: number;
  readonly members: readonly Member[];
}

export type Member = Witness | Group;

/** Says whether some witnesses meet a quorum. No key and no group counts twice. */
export function meets(quorum: Member, witnesses: readonly Witness[]): boolean {
  const passed = new Set<Group | string>();
  function isMet(member: Member): boolean {
    const identity = "key" in member ? hex(member.key.public) : member;
    if (passed.has(identity)) return false;
    passed.add(identity);
    // The walk goes through every member, even of a group that is met already.
    return "key" in member ? witnesses.includes(member) : member.members.filter(isMet).length >= member.count;
  }
  return isMet(quorum);
}
