import { mistake } from "./errors.js";
import { converse } from "./guard.js";
import { encodeArguments } from "./json.js";
import { Run } from "./program.js";
import type {
  AbortOptions,
  Action,
  CallOptions,
  GatewayResult,
  Guarded,
  Options,
  Progress,
  ProposeOptions,
  WaitOptions,
} from "./types.js";

type Flags = Record<string, string | boolean | undefined>;

/** An actor's way to Countersign. Each method runs the program once, which makes every decision. */
export class Countersign {
  readonly #options: Options;

  constructor(options: Options = {}) {
    this.#options = { ...options };
  }

  /**
   * Finds or proposes the action of a call, and spends nothing. A state of `waiting` means that people must decide.
   * With no id, it is a new action each time.
   */
  async propose(tool: string, args: object, { id, signal }: ProposeOptions = {}): Promise<Progress> {
    const line = encodeArguments(args);
    const run = this.#start("propose", tool, { ...this.#actor(), args: "-", id }, signal);
    run.send(line);
    return (await run.answer()) as unknown as Progress;
  }

  /** Returns once an action no longer waits. It throws a `RefusedError`, or a `WaitingError` when the time is up. */
  async wait(action: string, { timeout, signal }: WaitOptions = {}): Promise<Progress> {
    const run = this.#start("wait", action, { ...this.#signer(), timeout: duration(timeout) }, signal);
    return (await run.answer()) as unknown as Progress;
  }

  /** Has a gateway run a tool, once its call is admitted. */
  async call(tool: string, args: object, options: CallOptions = {}): Promise<GatewayResult> {
    const line = encodeArguments(args);
    const run = this.#start("call", tool, { ...this.#actor(), ...callFlags(options), args: "-" }, options.signal);
    run.send(line);
    return { repeated: false, ...(await run.answer()) } as unknown as GatewayResult;
  }

  /**
   * Wraps a function as a tool that this host runs. The function gets a copy of the arguments as they were approved,
   * whatever the caller does to its own while the call waits.
   */
  guard<Args extends object, Reply>(tool: string, fn: (args: Args) => Reply): Guarded<Args, Awaited<Reply>> {
    const guarded = async (args: Args, options: CallOptions = {}) => {
      const line = encodeArguments(args);
      const run = this.#start("guard", tool, { ...this.#actor(), ...callFlags(options), stdio: true }, options.signal);
      return converse(run, line, () => {
        options.signal?.throwIfAborted();
        return fn(JSON.parse(line) as Args);
      });
    };
    guarded.propose = (args: Args, options?: ProposeOptions) => this.propose(tool, args, options);
    return guarded;
  }

  /** Returns an action: what it does, and who has yet to sign. */
  async show(action: string, { signal }: AbortOptions = {}): Promise<Action> {
    return (await this.#start("show", action, this.#signer(), signal).answer()) as Action;
  }

  /** Returns the packet of an action that a gateway ran, for `countersign verify`. A guarded function leaves none. */
  async packet(action: string, { signal }: AbortOptions = {}): Promise<string> {
    return this.#start("export", action, {}, signal).output();
  }

  #signer(): Flags {
    return { as: this.#options.as, key: this.#options.key };
  }

  #actor(): Flags {
    return { ...this.#signer(), work: this.#options.work };
  }

  #start(command: string, operand: string, flags: Flags, signal: AbortSignal | undefined): Run {
    if (operand.startsWith("-")) throw mistake(`${JSON.stringify(operand)} is not the name of a tool or an action`);
    const argv = [command, "--json", operand];
    for (const [name, value] of Object.entries<Flags[string]>({ home: this.#options.home, ...flags })) {
      // The program would take an empty id for none, and an empty home for the usual one.
      if (value === "") throw mistake(`the option "${name}" is empty: give it a value, or leave it out`);
      if (value !== undefined) argv.push(`--${name}=${String(value)}`);
    }
    return new Run(this.#options, argv, signal);
  }
}

function callFlags({ id, wait, timeout }: CallOptions): Flags {
  return { id, wait, timeout: duration(timeout) };
}

function duration(milliseconds: number | undefined): string | undefined {
  return milliseconds === undefined ? undefined : `${milliseconds}ms`;
}
