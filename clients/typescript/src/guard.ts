import { CountersignError, messageOf } from "./errors.js";
import { encodeReport, type Json } from "./json.js";
import { answerOf, type Run } from "./program.js";
import type { HostResult } from "./types.js";

/** Speaks this side of `countersign guard --stdio`, and calls `act` only if the program admits the call. */
export async function converse<Reply>(run: Run, args: string, act: () => Reply): Promise<HostResult<Awaited<Reply>>> {
  run.send(args);
  const first = answerOf(await run.firstLine);
  if (first?.admitted !== true) return earlier(run);

  run.ignoreSignal();
  const { action } = first;
  let reply: Awaited<Reply>;
  try {
    reply = await act();
  } catch (cause) {
    run.send(encodeReport("error", messageOf(cause)));
    // The program's words are those that a repeat gets. If it has none, the function has still run.
    const said: unknown = await run.answer().catch((error: unknown) => error);
    const recorded = said instanceof CountersignError && said.kind === "unconfirmed" ? said : undefined;
    const reason = recorded?.reason ?? "outcome_unresolved";
    throw new CountersignError("unconfirmed", messageOf(recorded ?? cause), { reason, action, cause });
  }

  run.send(encodeReport("reply", reply));
  try {
    const { state } = await run.answer();
    return { action, state: String(state), by: "host", outcome: "succeeded", repeated: false, reply };
  } catch (cause) {
    // Any other kind would tell the caller that nothing ran.
    const message = `the function ran, and its result may not have been recorded: ${messageOf(cause)}`;
    throw new CountersignError("unconfirmed", message, { reason: "outcome_unresolved", action, cause });
  }
}

/** Returns the result of the call that this one repeats, or throws why it was not admitted. */
async function earlier(run: Run): Promise<HostResult<never>> {
  const { action, state, outcome, repeated, reply = null } = await run.answer();
  if (repeated !== true || outcome !== "succeeded") throw run.odd();
  return { action, state: String(state), by: "host", outcome, repeated, reply: reply as Json };
}
