import type { Tool } from "../statements/binding.js";
import type { SignedKind } from "../statements/kinds.js";
import type { Binding, Certificate, Signed } from "./open.js";

/** The statements of one action, each opened, and all linked. */
export interface Chain {
  readonly action: Signed<"action">;
  readonly binding: Binding;
  readonly tool: Tool;
  readonly decisions: readonly Signed<"decision">[];
  /** The certificates of the grant's evidence. */
  readonly attesters: readonly Certificate[];
  readonly grant: Signed<"grant">;
  readonly claim: Signed<"claim">;
  readonly claimant: Certificate;
  readonly probe:
    { readonly request: Signed<"probe-request">; readonly observation: Signed<"observation"> } | undefined;
  readonly manifest: Signed<"manifest">;
  readonly receipt: Signed<"receipt">;
}

export type Link = Binding | Certificate | { [K in SignedKind]: Signed<K> }[SignedKind];

/** Some statements, and the leaf of the log at which they are judged. */
interface List {
  readonly links: readonly Link[];
  readonly index: number;
  readonly time: number;
}

/** Returns the authorization and the account. */
export function listsOf(chain: Chain): List[] {
  const { action, binding, decisions, attesters, grant, claim, claimant, probe, manifest, receipt } = chain;
  return [
    listOf(claim, [action, binding, ...decisions, ...attesters, grant, claim, claimant]),
    listOf(receipt, [...(probe ? [probe.request, probe.observation] : []), manifest, receipt]),
  ];
}

function listOf({ index, time }: Omit<List, "links">, links: Link[]): List {
  return { index, time, links: links.flatMap((link): Link[] => ("by" in link ? [link, link.by] : [link])) };
}

export function sameList(a: readonly string[], b: readonly string[]): boolean {
  return a.length === b.length && a.every((item, i) => item === b[i]);
}
