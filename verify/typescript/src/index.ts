/**
 * Verifies Countersign packets offline, in Node.js or a browser. Start with {@link verify}.
 * @module
 */
export { State } from "./checks/state.js";
export type { Custody } from "./custody.js";
export { exitCodes, InputError, type Reason, type Verdict } from "./reasons.js";
export type { Action, Check, CheckName, Decision, Report, Scope, Witnessed } from "./report.js";
export { type Options, verifier, verify } from "./verify.js";
