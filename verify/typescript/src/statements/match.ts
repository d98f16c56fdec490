import * as t from "../encodings/schema.js";

const rule = t.struct({
  equals: t.optional(t.strings),
  pattern: t.optional(t.string),
  min: t.optional(t.string),
  max: t.optional(t.string),
});
export const rules = t.map(rule);

/** Returns the name of a field that does not match its rule, if there is one. */
export function unmatched(fields: ReadonlyMap<string, string>, match: t.Value<typeof rules>): string | undefined {
  return [...match].find(([name, rule]) => !holds(rule, fields.get(name)))?.[0];
}

function holds({ equals, pattern, min, max }: t.Value<typeof rule>, value: string | undefined): boolean {
  return (
    value !== undefined &&
    (equals.length === 0 || equals.includes(value)) &&
    (!pattern || pattern.split("|").some((alternative) => fitsPattern(value, alternative))) &&
    (!min || atMost(min, value)) &&
    (!max || atMost(value, max))
  );
}

/** Tracks every way of matching at once. A regular expression would backtrack, and a value could make it hang. */
function fitsPattern(value: string, pattern: string): boolean {
  // reached[i] says that the pattern so far fits the value's first i characters.
  let reached = new Uint8Array(value.length + 1);
  reached[0] = 1;
  for (const part of pattern.match(/\*+|[^*]+/g) ?? []) {
    const next = new Uint8Array(reached.length);
    for (let i = 0; i <= value.length; i++) {
      if (!part.startsWith("*")) {
        if (reached[i] && value.startsWith(part, i)) next[i + part.length] = 1;
      } else if (reached[i] || (next[i - 1] && (part !== "*" || value[i - 1] !== "/"))) {
        next[i] = 1;
      }
    }
    reached = next;
  }
  return reached[value.length] === 1;
}

/** Compares two decimals exactly. It is false if either is not one. */
function atMost(a: string, b: string): boolean {
  const [left, right] = [a, b].map((text) => /^(-?(?:0|[1-9]\d*))(?:\.(\d+))?$/.exec(text));
  if (!left || !right) return false;
  const places = Math.max(left[2]?.length ?? 0, right[2]?.length ?? 0);
  const scaled = ([, whole = "", fraction = ""]: string[]): bigint => BigInt(whole + fraction.padEnd(places, "0"));
  return scaled(left) <= scaled(right);
}
