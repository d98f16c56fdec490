import { canonical } from "../encodings/canonical.js";
import { idOf } from "../encodings/id.js";
import type { JsonObject } from "../encodings/json.js";
import { InputError } from "../reasons.js";
import type { Kind } from "../statements/kinds.js";
import { type Cosigned, readCosigned } from "../unsigned/cosigned.js";
import { type Excerpt, readExcerpt } from "../unsigned/excerpt.js";
import { type Proof, readProof } from "../unsigned/proof.js";
import { type Envelope, payloadType, readEnvelope, withSignatures } from "./envelope.js";
import { linesOf } from "./lines.js";

/** How many lines are hashed at once. Each call of WebCrypto waits for another thread. */
const batch = 256;

/** What one file, or several read together, holds. */
export class Contents {
  readonly #envelopes = new Map<string, Envelope>();
  readonly #hashed = new Map<string, JsonObject>();
  readonly #proofs: Proof[] = [];
  readonly #excerpts: Excerpt[] = [];
  readonly #cosigned: Cosigned[] = [];
  /** The files that this joins. A journal's entries are looked up in place, since there may be a million. */
  #parts: readonly Contents[] = [];
  #damagedLine: number | undefined;

  static async read(file: Uint8Array, what: string): Promise<Contents> {
    const contents = new Contents();
    const lines = linesOf(file, what, (line) => (contents.#damagedLine ??= line));
    for (let at = 0; at < lines.length; at += batch) {
      await Promise.all(lines.slice(at, at + batch).map((line) => contents.#addLine(line)));
    }
    if (contents.#envelopes.size === 0 && !contents.holdsLog) {
      throw new InputError(
        "bad_input",
        `${what} holds no Countersign evidence: expected a file from countersign export`,
      );
    }
    return contents;
  }

  static join(...parts: Contents[]): Contents {
    const contents = new Contents();
    contents.#parts = parts;
    for (const part of parts) {
      for (const envelope of part.#envelopes.values()) contents.#addEnvelope(envelope);
      for (const proof of part.#proofs) contents.#proofs.push(proof);
      for (const excerpt of part.#excerpts) contents.#excerpts.push(excerpt);
      for (const cosigned of part.#cosigned) contents.#cosigned.push(cosigned);
    }
    return contents;
  }

  /** The first line of the file that is not JSON. It changes no verdict, but may explain one. */
  get damagedLine(): number | undefined {
    return this.#damagedLine;
  }

  /** Whether it has any unsigned line: an entry, a proof, an excerpt or a cosigned checkpoint. */
  get holdsLog(): boolean {
    return this.#hashed.size + this.#proofs.length + this.#excerpts.length + this.#cosigned.length > 0;
  }

  get excerpts(): readonly Excerpt[] {
    return this.#excerpts;
  }

  get cosigned(): readonly Cosigned[] {
    return this.#cosigned;
  }

  envelope(id: string): Envelope | undefined {
    return this.#envelopes.get(id);
  }

  /** Returns the envelopes of a kind by id, so that the order of lines decides nothing. */
  ofKind(kind: Kind): Envelope[] {
    const found = [...this.#envelopes.values()].filter(({ payload }) => payload.kind === kind);
    return found.sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  hashedLine(id: string): JsonObject | undefined {
    return this.#hashed.get(id) ?? this.#parts.map((part) => part.hashedLine(id)).find(Boolean);
  }

  proofsAt(index: number): Proof[] {
    return this.#proofs.filter((proof) => proof.index === index);
  }

  async #addLine(line: JsonObject): Promise<void> {
    if (line.payloadType === payloadType) {
      const envelope = await readEnvelope(line);
      if (envelope) this.#addEnvelope(envelope);
    } else if (typeof line.type === "string" && /^urn:countersign:(entry|record):/.test(line.type)) {
      this.#hashed.set(await idOf(canonical(line)), line);
    } else {
      const [proof, excerpt, cosigned] = [readProof(line), readExcerpt(line), readCosigned(line)];
      if (proof) this.#proofs.push(proof);
      if (excerpt) this.#excerpts.push(excerpt);
      if (cosigned) this.#cosigned.push(cosigned);
    }
  }

  #addEnvelope(envelope: Envelope): void {
    const known = this.#envelopes.get(envelope.id);
    this.#envelopes.set(envelope.id, known ? withSignatures(known, envelope.signatures) : envelope);
  }
}
