// Opening a statement: the only way from an envelope to what it says.
import { short } from "../encodings/id.js";
import { duration, within } from "../encodings/time.js";
import type { Contents } from "../files/contents.js";
import { type Envelope, envelopeOf } from "../files/envelope.js";
import { maxLogLife } from "../limits.js";
import { attempt, demand, Fault } from "../reasons.js";
import type { Presence } from "../signatures/presence.js";
import { signaturesBy, signedByThreshold } from "../signatures/signed.js";
import { isKnown, type Kind, type Predicate, roles, type SignedKind } from "../statements/kinds.js";
import { unmatched } from "../statements/match.js";
import type { Job, Role } from "../statements/trust.js";

export type Statement<K extends Kind> = Predicate<K> & {
  readonly kind: K;
  readonly id: string;
  readonly predicateType: string;
};
export type Root = Statement<"root">;
export type Binding = Statement<"binding">;
export type Certificate = Statement<"certificate"> & {
  readonly rootVersion: number;
  /** What a job's certificate rests on. */
  readonly carried?: { readonly rule: Binding; readonly attestor: Certificate };
};

/** A statement, the certificate of its signer, and what each of that signer's signatures shows. */
export type Signed<K extends SignedKind> = Statement<K> & { readonly by: Certificate; readonly shown: Presence[] };

export function get(contents: Contents, id: string, kind: Kind): Envelope {
  const envelope = contents.envelope(id);
  demand(envelope, "statement_missing", `${kind} ${short(id)} is missing or was altered`);
  return envelope;
}

export async function wellFormed<K extends Kind>({ id, payload }: Envelope, kind: K): Promise<Statement<K>> {
  return Object.assign({ kind, id, predicateType: payload.predicateType }, await payload.wellFormed(kind));
}

function maxLifeOf(root: Root, role: Role): number {
  return role === "log" ? maxLogLife : (root.maxLife.get(role === "assessor" ? "actor" : role) ?? 0);
}

/** Opens statements under the versions of a root that check 1 found, oldest first. */
export class Opener {
  readonly #certificates = new Map<string, Promise<Certificate>>();

  constructor(
    readonly contents: Contents,
    readonly roots: readonly Root[],
  ) {}

  certificate(id: string): Promise<Certificate> {
    const certificate = this.#certificates.get(id) ?? this.#findCertificate(id);
    this.#certificates.set(id, certificate);
    return certificate;
  }

  async binding(id: string): Promise<Binding> {
    const envelope = this.#getAs(id, "binding");
    await this.#rootThatSigned(envelope, "binding");
    return wellFormed(envelope, "binding");
  }

  async signed<K extends SignedKind>(id: string, kind: K): Promise<Signed<K>> {
    const envelope = this.#getAs(id, kind);
    const what = `${kind} ${short(id)}`;
    demand(envelope.payload.header.signer, "statement_malformed", `${what} names no signer`);
    const by = await this.certificate(envelope.payload.header.signer);
    const shown = await signaturesBy(by.key, envelope);
    demand(shown.length > 0, "signature_invalid", `${what} has no good signature by ${by.principal}`);
    demand(
      by.role === roles[kind],
      "role_mismatch",
      `${by.principal} signed ${what} as ${by.role}, not ${roles[kind]}`,
    );
    return Object.assign({ by, shown }, await wellFormed(envelope, kind));
  }

  async #findCertificate(id: string): Promise<Certificate> {
    return this.#openCertificate(get(this.contents, id, "certificate"));
  }

  async #openCertificate(envelope: Envelope): Promise<Certificate> {
    demand(
      envelope.payload.kind === "certificate",
      "link_mismatch",
      `statement ${short(envelope.id)} is no certificate`,
    );
    const read = await attempt(() => wellFormed(envelope, "certificate"));
    const job = read instanceof Fault ? undefined : read.job;
    const root = job ? this.#rootNamed(envelope, "certificate") : await this.#rootThatSigned(envelope, "certificate");
    const certificate = await wellFormed(envelope, "certificate");
    const carried = job && (await this.#underRule(envelope, certificate, job));
    demand(
      duration(certificate) <= maxLifeOf(root, certificate.role),
      "certificate_too_long",
      `the certificate of ${certificate.principal} lasts longer than the root allows`,
    );
    return { ...certificate, rootVersion: root.version, ...(carried && { carried }) };
  }

  async #underRule(envelope: Envelope, c: Statement<"certificate">, job: Job): Promise<Certificate["carried"]> {
    const what = `the certificate of ${c.principal}`;
    const carried = await envelopeOf(job.rule.payload, job.rule.signatures);
    demand(carried.payload.kind === "binding", "link_mismatch", `${what} carries no rule`);
    await this.#rootThatSigned(carried, "binding");
    const rule = await wellFormed(carried, "binding");
    const { workload } = rule;
    demand(workload, "link_mismatch", `${what} carries no rule`);

    const attestor = await this.#openCertificate(await envelopeOf(job.attestor.payload, job.attestor.signatures));
    const shown = await signaturesBy(attestor.key, envelope);
    demand(shown.length > 0, "signature_invalid", `${what} has no good signature by ${attestor.principal}`);
    demand(attestor.role === "server_attestor", "role_mismatch", `${what} is signed in the role ${attestor.role}`);
    demand(
      within(c.notBefore, attestor),
      "certificate_expired",
      `${attestor.principal} was not certified when ${what} began`,
    );

    const terms = (x: typeof c | typeof workload): string =>
      JSON.stringify([x.principal, x.profile, x.actsFor, x.qualifications]);
    const more = c.role !== "actor" || c.human || c.owners.length + c.groups.length > 0 || c.operator !== "";
    demand(terms(c) === terms(workload) && !more, "role_mismatch", `${what} is not for the actor that its rule names`);
    demand(
      unmatched(job.claims, workload.claims) === undefined,
      "outside_match",
      `rule ${rule.name} does not admit this job`,
    );
    demand(duration(c) <= workload.life, "certificate_too_long", `${what} lasts longer than its rule allows`);
    return { rule, attestor };
  }

  #getAs(id: string, kind: Kind): Envelope {
    const envelope = get(this.contents, id, kind);
    const found = envelope.payload.kind;
    demand(!found || isKnown(found), "unsupported", `statement ${short(id)} needs a newer verifier`);
    demand(found === kind, "link_mismatch", `statement ${short(id)} is no ${kind}`);
    return envelope;
  }

  async #rootThatSigned(envelope: Envelope, kind: Kind): Promise<Root> {
    const root = this.#rootNamed(envelope, kind);
    const signed = await signedByThreshold(root, envelope);
    demand(signed, "signature_invalid", `${kind} ${short(envelope.id)} lacks the root's signatures`);
    return root;
  }

  #rootNamed(envelope: Envelope, kind: Kind): Root {
    const root = this.roots.find(({ id }) => id === envelope.payload.header.root);
    demand(root, "root_mismatch", `${kind} ${short(envelope.id)} is from another root`);
    return root;
  }
}
