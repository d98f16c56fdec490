import { type Bytes, equal, utf8 } from "../encodings/bytes.js";
import { canonical } from "../encodings/canonical.js";
import { digits, isId, short } from "../encodings/id.js";
import { isObject, type Json, parse, type Parsed, partsOf } from "../encodings/json.js";
import * as t from "../encodings/schema.js";
import { maxNesting, maxPayloadBytes } from "../limits.js";
import { demand, Fault } from "../reasons.js";
import { type Kind, type Predicate, predicateOf, subjects } from "./kinds.js";

const statementType = t.oneOf(["https://in-toto.io/Statement/v1"], "presence");
const subject = t.list(t.struct({ digest: t.struct({ sha256: t.string }), name: t.string }));

/** The members that keep their meaning in every version. Each is "" if absent. */
interface Header {
  readonly signer: string;
  readonly root: string;
  readonly previous: string;
}

/** A payload. Its kind and header are read loosely, and the rest only through `wellFormed`. */
export class Payload {
  /** It is "" if the payload has no kind. */
  readonly kind: string = "";
  readonly header: Header = { signer: "", root: "", previous: "" };
  readonly predicateType: string = "";
  readonly #parsed: Parsed | undefined;

  constructor(
    private readonly id: string,
    readonly bytes: Bytes,
  ) {
    this.#parsed = parse(bytes);
    const statement = this.#parsed?.value;
    if (!isObject(statement) || typeof statement.predicateType !== "string") return;
    const kind = /^urn:countersign:([^:]+):/.exec(statement.predicateType)?.[1];
    const header = headerOf(statement.predicate ?? {});
    if (kind && header) [this.kind, this.header, this.predicateType] = [kind, header, statement.predicateType];
  }

  /** Returns the predicate if this is a well-formed statement of the kind, and otherwise throws its fault. */
  async wellFormed<K extends Kind>(kind: K): Promise<Predicate<K>> {
    const what = `${kind} ${short(this.id)}`;
    demand(this.#parsed && this.kind === kind, "statement_malformed", `statement ${short(this.id)} is no ${kind}`);
    demand(this.bytes.length <= maxPayloadBytes, "statement_malformed", `${what} is larger than 1 MiB`);
    const members = predicateOf(kind, this.predicateType);
    demand(members, "unsupported", `${what} needs a newer verifier`);

    const { value, depth } = this.#parsed;
    const exact = depth <= maxNesting && isPlain(value) && equal(utf8(canonical(value)), this.bytes);
    demand(exact, "statement_malformed", `${what} is not in canonical form`);

    const type = t.struct({ _type: statementType, predicate: members, predicateType: t.string, subject });
    const statement = t.decode(type, value, what);
    if (statement instanceof Fault) throw statement;

    const predicate = statement.predicate as Predicate<K>;
    const expected = Object.entries(await subjects[kind](predicate)).map(([name, id]) => [name, digits(id)]);
    const given = statement.subject.map(({ name, digest }) => [name, digest.sha256]);
    demand(canonical(given) === canonical(expected), "statement_malformed", `${what} has the wrong subjects`);
    return predicate;
  }
}

function headerOf(predicate: Json): Header | undefined {
  if (!isObject(predicate)) return undefined;
  const [signer, root, previous] = [predicate.signer, predicate.root, predicate.previous].map((member) =>
    member === undefined || member === null ? "" : isId(member) ? member : undefined,
  );
  return signer === undefined || root === undefined || previous === undefined ? undefined : { signer, root, previous };
}

/** Says whether a value has no null, and no number but ints. */
export function isPlain(value: Json): boolean {
  return partsOf(value).every((part) => part !== null && (typeof part !== "number" || t.isInt(part)));
}
