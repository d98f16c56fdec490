// What a dispatch record and an observation add up to, and check 18.
import { Fault } from "../reasons.js";
import { typeOf } from "../statements/kinds.js";
import type { Chain } from "./chain.js";
import { type Listed, listed } from "./files.js";

type Manifest = Chain["manifest"];

type Dispatch = Manifest["dispatch"];
type Outcome = Manifest["outcome"];

/** A file of a set, with what came of it. */
export interface PublishedFile extends Listed {
  dispatch: Dispatch;
  outcome: Outcome;
}

/** One write, with the letter for what the probe saw of it: y, p, n, f, or none. */
interface Write {
  dispatch: Dispatch;
  sight: string | undefined;
}

/** Returns the action's one write, or that of each file of its set. */
function writesOf(chain: Chain): Write[] {
  const { dispatch, stoppedAt } = chain.manifest;
  if (!chain.tool.files) return [{ dispatch, sight: sightOf(chain) }];
  const files = listed(chain);
  const letters = chain.probe?.observation.fields.get("artifacts") ?? "";
  const legible = letters.length === files.length && /^[ypnf]*$/.test(letters);
  return files.map((_, i) => ({
    dispatch: !stoppedAt || i + 1 === stoppedAt ? dispatch : i < stoppedAt ? "ACKNOWLEDGED" : "NOT_SENT",
    sight: legible ? letters[i] : undefined,
  }));
}

function sightOf(chain: Chain): string | undefined {
  if (!chain.probe) return undefined;
  const unmet = differences(chain).length;
  if (unmet === 0) return "y";
  if (finalFailure(chain)) return "f";
  return unmet === chain.tool.expect.size ? "n" : "p";
}

function outcomeOfWrite({ tool, manifest }: Chain, { dispatch, sight }: Write): Outcome {
  const rejected = dispatch === "REJECTED";
  if (dispatch === "NOT_SENT") return "failed";
  // In version 1, a rejection was final without a probe's look.
  if (rejected && (!tool.probe || manifest.predicateType === typeOf("manifest", 1))) return "failed";
  if (!tool.probe) return "unobserved";
  if (sight === "y") return "confirmed";
  // A part of the effect is no absence of it, whatever the target answered.
  return sight === "f" || (rejected && sight === "n") ? "failed" : "unresolved";
}

/** Returns the outcome that all the writes share. Half a set has none. */
export function outcomeOf(chain: Chain): Outcome {
  const [outcome, other] = new Set(writesOf(chain).map((write) => outcomeOfWrite(chain, write)));
  return outcome && !other ? outcome : "unresolved";
}

export function filesOf(chain: Chain): PublishedFile[] {
  const writes = writesOf(chain);
  return listed(chain).flatMap((file, i) => {
    const write = writes[i];
    return write ? { ...file, dispatch: write.dispatch, outcome: outcomeOfWrite(chain, write) } : [];
  });
}

/** Says whether a write is "failed" only because of the dispatch record. */
export function failsOnWord(chain: Chain): boolean {
  const fails = (write: Write) => outcomeOfWrite(chain, write) === "failed";
  return writesOf(chain).some((write) => fails(write) && !fails({ ...write, dispatch: "DISPATCH_UNKNOWN" }));
}

/** Says whose word the outcome is, if anyone knows it. */
export function sourceOf(chain: Chain): "probe" | "target" | "gateway" | undefined {
  const { outcome, dispatch } = chain.manifest;
  if (outcome !== outcomeOf(chain) || outcome === "unresolved") return undefined;
  if (dispatch === "NOT_SENT") return "gateway";
  if (!chain.tool.probe) return dispatch === "DISPATCH_UNKNOWN" ? undefined : "target";
  const seenAmiss = writesOf(chain).some(({ sight }) => sight && sight !== "y");
  return outcome === "failed" && !seenAmiss ? "target" : "probe";
}

function quote(value: string): string {
  return JSON.stringify(value.slice(0, 200));
}

/** Words each expectation that the observation does not meet. */
function differences({ action, tool, probe }: Chain): string[] {
  return [...tool.expect].flatMap(([name, { field, literal }]) => {
    const expected = field ? action.fields.get(field) : literal;
    if (expected === undefined) return `${name} should equal the field ${field}, which the action lacks`;
    const seen = probe?.observation.fields.get(name);
    if (seen === expected) return [];
    return `${name} should be ${quote(expected)}, and is ${seen === undefined ? "absent" : quote(seen)}`;
  });
}

/** Words the observed value that the binding calls a final failure, if there is one. */
function finalFailure({ tool, probe }: Chain): string | undefined {
  for (const [name, values] of tool.failure) {
    const seen = probe?.observation.fields.get(name);
    if (seen !== undefined && values.includes(seen)) {
      return `${name} is ${quote(seen)}, which the policy calls a final failure`;
    }
  }
  return undefined;
}

/** Says what the probe found, if it looked. */
function finding(chain: Chain): string | undefined {
  if (!chain.probe) return undefined;
  if (chain.tool.files) {
    const writes = writesOf(chain);
    const there = writes.filter(({ sight }) => sight === "y").length;
    return writes[0]?.sight && `the target has ${there} of the ${writes.length} files as approved`;
  }
  const unmet = differences(chain);
  if (unmet.length === 0) return "the effect is there";
  if (chain.probe.observation.fields.size === 0) return "nothing of the effect is there";
  return finalFailure(chain) ?? unmet.join("; ");
}

function explain(chain: Chain): string {
  const { outcome, dispatch } = chain.manifest;
  const found = finding(chain);
  if (outcome === "unobserved") {
    return `the tool has no probe, so only the gateway's word (${dispatch}) says what happened`;
  }
  if (outcome === "unresolved") {
    return found
      ? `the write (${dispatch}) is not confirmed: the probe found that ${found}`
      : `no observation speaks for this write (${dispatch}), so it may or may not have landed`;
  }
  if (dispatch === "NOT_SENT") return `the gateway says that it never sent the write (${dispatch})`;
  return found
    ? `the write is recorded as failed (${dispatch}), and the probe found that ${found}`
    : `the target said that it did nothing (${dispatch}); that is its word, and no probe has looked`;
}

export function checkOutcome(chain: Chain): void {
  const { outcome } = chain.manifest;
  if (outcome !== "confirmed") throw new Fault(`outcome_${outcome}`, explain(chain));
}
