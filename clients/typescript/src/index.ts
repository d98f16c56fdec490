export { Countersign } from "./client.js";
export { CountersignError, RefusedError, WaitingError, type Kind } from "./errors.js";
export type { Json } from "./json.js";
export type * from "./types.js";
