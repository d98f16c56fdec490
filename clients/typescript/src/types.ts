import type { Json } from "./json.js";

/** Which program to run, and as whom. What is left out has the default of the command line. */
export interface Options {
  /** The path of `countersign`. By default it is looked for on the PATH. */
  program?: string | undefined;
  /** The home's folder. */
  home?: string | undefined;
  /** The actor to sign as, if the home holds several. */
  as?: string | undefined;
  /** The actor's key file. */
  key?: string | undefined;
  /** The work item that calls belong to. */
  work?: string | undefined;
  /** The program's whole environment. By default it is this process's. */
  env?: Record<string, string | undefined> | undefined;
}

export interface AbortOptions {
  /** Stops the program. It does not stop a guarded function that has begun, whose result is still recorded. */
  signal?: AbortSignal | undefined;
}

export interface ProposeOptions extends AbortOptions {
  /** Names one call, as a framework's tool-call id does. The same id, tool and arguments are one action for good. */
  id?: string | undefined;
}

export interface WaitOptions extends AbortOptions {
  /** How many milliseconds to wait for a decision. By default there is no limit. */
  timeout?: number | undefined;
}

export interface CallOptions extends ProposeOptions, WaitOptions {
  /** Whether to wait for a decision. Otherwise a call that needs one throws a `WaitingError` at once. */
  wait?: boolean | undefined;
}

/** Where an action stands. */
export interface Progress {
  /** The action's id, which approvers sign. */
  action: string;
  /** `waiting`, `ready`, `refused`, or what became of it once spent. */
  state: string;
  condition: string;
  reason?: string;
  message?: string;
  /** Who may yet sign. */
  approvers: string[];
}

/** An action, as `countersign show --json` prints it. */
export interface Action extends Progress {
  tool: string;
  work: string;
  actor: string;
  fields: Record<string, string>;
  bindings: string[];
  arguments?: Record<string, Json>;
  [more: string]: unknown;
}

/** A call that a gateway made, now or earlier. */
export interface GatewayResult {
  action: string;
  state: string;
  by: "gateway";
  /** `confirmed` if the probe saw the effect, and `unobserved` if nothing looked for it. */
  outcome?: string;
  /** Whether this is the result of an earlier call, and nothing ran now. */
  repeated: boolean;
  /** What the target answered. */
  reply?: string;
}

/**
 * A call that this host made. That it ran is only the actor's word.
 * A repeat ran nothing, and its reply is the first one's as JSON has it.
 */
export type HostResult<Reply> = { action: string; state: string; by: "host"; outcome: "succeeded" } & (
  | { repeated: false; reply: Reply }
  | { repeated: true; reply: Json }
);

/** A function that runs only when its call is admitted, and once for each action. */
export interface Guarded<Args, Reply> {
  (args: Args, options?: CallOptions): Promise<HostResult<Reply>>;
  /** Finds or proposes the action of this call, and runs nothing. */
  propose(args: Args, options?: ProposeOptions): Promise<Progress>;
}
