// The root's word on how its keys and the approvers' were kept. It never changes a verdict.
import type { Chain } from "./checks/chain.js";
import type { Root } from "./checks/open.js";
import type { JsonObject } from "./encodings/json.js";

const worstFirst = ["shared", "once-shared", "unknown", "protected"] as const;
export type Custody = (typeof worstFirst)[number];

export const custodyWords: Record<Custody, [name: string, meaning: string]> = {
  shared: [
    "shared custody",
    "the root's key or an approver's lay unprotected beside other keys, so one process could have signed for them all",
  ],
  "once-shared": [
    "custody once shared",
    "the root's key or an approver's lay unprotected at an earlier time, and a copy would still sign",
  ],
  unknown: ["custody unknown", "the root does not say how its keys and the approvers' were kept"],
  protected: [
    "custody protected",
    "the root says that its keys and the approvers' were under a passphrase or kept apart",
  ],
};

export function custodyOf(roots: readonly Root[], { action, decisions }: Chain): Custody {
  const words = [
    ...[action, ...decisions].map(({ by }) => said(by)),
    ...roots.map(said).map((word) => (word === "shared" ? "once-shared" : word)),
  ];
  return worstFirst.find((word) => words.includes(word)) ?? "unknown";
}

function said({ ext }: { readonly ext: JsonObject }): Custody {
  return worstFirst.find((word) => word === ext["custody"]) ?? "unknown";
}
