const MiB = 2 ** 20;

export const maxFileBytes = 512 * MiB;
export const maxPayloadBytes = MiB;
export const maxNesting = 64;
/** Beyond this, a payload is not even read for its kind. */
export const maxLooseNesting = 10_000;
export const maxSignatures = 64;
export const maxRootKeys = 32;
export const maxCitations = 256;
export const maxJournalEntries = 1_000_000;
/** The longest that a grant or a probe request may last, in seconds. */
export const maxWindow = 300;
