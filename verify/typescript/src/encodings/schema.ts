// The types of the format's tables, and steps 4 to 8 of reading a payload.
import { Fault, type Reason } from "../reasons.js";
import { fromBase64 } from "./base64.js";
import { isId } from "./id.js";
import { isObject, type Json, type JsonObject } from "./json.js";
import { parseTime } from "./time.js";

/** The steps, in the order in which their faults count. */
const steps = {
  type: "statement_malformed",
  unknownMember: "unsupported",
  presence: "statement_malformed",
  unknownValue: "unsupported",
  rule: "statement_malformed",
} as const satisfies Record<string, Reason>;
type Step = keyof typeof steps;

/** The first fault found at each step. One pass finds them all, and the earliest step then decides the reason. */
type Findings = Partial<Record<Step, string>>;

export interface Type<T> {
  read(value: Json, path: string, findings: Findings): T;
  /** What an absent member counts as. */
  readonly empty: T;
  readonly optional?: true;
}
export type Value<S> = S extends Type<infer T> ? T : never;
type Members = Record<string, Type<unknown>>;
export type Values<M extends Members> = { readonly [Name in keyof M]: Value<M[Name]> };

/** Reads a value as a type, or returns its fault. What it is, such as "grant 1f3a", goes in the message. */
export function decode<T>(type: Type<T>, value: Json, what: string): T | Fault {
  const findings: Findings = {};
  const result = type.read(value, "", findings);
  for (const [step, reason] of Object.entries(steps)) {
    const finding = findings[step as Step];
    if (finding !== undefined) return new Fault(reason, `${what}: ${finding.trimStart()}`);
  }
  return result;
}

export function scalar<T>(description: string, empty: T, convert: (value: Json) => T | undefined): Type<T> {
  return {
    empty,
    read(value, path, findings) {
      const result = convert(value);
      if (result === undefined) findings.type ??= `${path} is not ${description}`;
      return result ?? empty;
    },
  };
}

export function isInt(value: unknown): value is number {
  return typeof value === "number" && Number.isSafeInteger(value) && value >= 0;
}

export const string = scalar("a string", "", (v) => (typeof v === "string" ? v : undefined));
export const bool = scalar<boolean>("true or false", false, (v) => (typeof v === "boolean" ? v : undefined));
export const int = scalar("a whole number", 0, (v) => (isInt(v) ? v : undefined));
export const id = scalar("an id", "", (v) => (isId(v) ? v : undefined));
export const bytes = scalar("base64", new Uint8Array(), fromBase64);
export const object = scalar<JsonObject>("an object", {}, (v) => (isObject(v) ? v : undefined));
export const time = scalar("a time", 0, (v) => {
  const seconds = parseTime(v);
  return seconds !== undefined && seconds > 0 ? seconds : undefined;
});
const array = scalar<Json[]>("a list", [], (v) => (Array.isArray(v) ? v : undefined));

export function list<T>(element: Type<T>): Type<readonly T[]> {
  return {
    empty: [],
    read: (value, path, findings) =>
      array.read(value, path, findings).map((item, i) => element.read(item, `${path}[${i}]`, findings)),
  };
}

/** An object keyed by names. It is read as a Map, where "constructor" is a name like any other. */
export function map<T>(element: Type<T>): Type<ReadonlyMap<string, T>> {
  return {
    empty: new Map(),
    read(value, path, findings) {
      const result = new Map<string, T>();
      for (const [name, item] of Object.entries(object.read(value, path, findings))) {
        if (!/^[!-~]{1,128}$/.test(name)) findings.rule ??= `${path} has a member whose name is not allowed`;
        result.set(name, element.read(item, `${path}.${name}`, findings));
      }
      return result;
    },
  };
}

export function struct<M extends Members>(members: M): Type<Values<M>> {
  const known = Object.entries(members);
  return {
    empty: Object.fromEntries(known.map(([name, type]) => [name, type.empty])) as Values<M>,
    read(value, path, findings) {
      const given = object.read(value, path, findings);
      const unknown = Object.keys(given).find((name) => !Object.hasOwn(members, name));
      if (unknown !== undefined) findings.unknownMember ??= `${path}.${unknown} is unknown to this verifier`;
      const result: Record<string, unknown> = {};
      for (const [name, type] of known) {
        const member = given[name];
        if (member === undefined && !type.optional) findings.presence ??= `${path}.${name} is missing`;
        result[name] = member === undefined ? type.empty : type.read(member, `${path}.${name}`, findings);
      }
      return result as Values<M>;
    },
  };
}

function isEmpty(value: Json): boolean {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}

/** A member that is left out when it is empty, and counts as empty when it is left out. */
export function optional<T>(type: Type<T>, wouldBeEmpty = isEmpty): Type<T> {
  return {
    optional: true,
    empty: type.empty,
    read(value, path, findings) {
      if (wouldBeEmpty(value)) findings.presence ??= `${path} is empty, and so must be left out`;
      return type.read(value, path, findings);
    },
  };
}

/** An optional struct, which is undefined when it is left out. */
export function maybe<T>(type: Type<T>): Type<T | undefined> {
  return { ...optional(type), empty: undefined };
}

/** Adds rules to a type. Each is keyed by what the value must do, such as "not be empty". */
export function ruled<T>(type: Type<T>, rules: Record<string, (value: T) => boolean>, step: Step = "rule"): Type<T> {
  const all = Object.entries(rules);
  return {
    empty: type.empty,
    read(value, path, findings) {
      const result = type.read(value, path, findings);
      for (const [rule, holds] of all) if (!holds(result)) findings[step] ??= `${path} must ${rule}`;
      return result;
    },
  };
}

/** One of some strings. Any other breaks a rule, unless the step says that a later release may bring more. */
export function oneOf<const T extends string>(values: readonly T[], step: Step = "rule"): Type<T> {
  const rule = { [`be one of ${values.join(", ")}`]: (value: string) => values.some((known) => known === value) };
  return ruled(string, rule, step) as Type<T>;
}

export const nonEmpty = ruled(string, { "not be empty": (value) => value !== "" });
export const positive = ruled(int, { "be at least 1": (value) => value >= 1 });
export const strings = list(string);
export const tip = struct({ hash: id, length: int });
export type Tip = Value<typeof tip>;
