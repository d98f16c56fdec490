/** What a good signature shows about the person: nothing, that they touched the key, or that it also verified them. */
export type Presence = "none" | "touch" | "verified";

/** Reads an authenticator's flags. A signature made without a touch is no signature. */
export function presenceOf(flags: number): Presence | undefined {
  if (!(flags & 0x01)) return undefined;
  return flags & 0x04 ? "verified" : "touch";
}

export function meets(shown: Presence, required: Presence): boolean {
  return shown === required || shown === "verified";
}
