const MiB = 2 ** 20;

export const maxFileBytes = 512 * MiB;
export const maxPayloadBytes = MiB;
export const maxNesting = 64;
/** Beyond this, a payload is not even read for its kind. */
export const maxLooseNesting = 10_000;
export const maxSignatures = 64;
export const maxRootKeys = 32;
export const maxCitations = 256;
export const maxFiles = 5_000;
export const maxFileName = 255;
export const maxJournalEntries = 1_000_000;
/** The longest that a grant or a probe request may last, in seconds. */
export const maxWindow = 300;
/** The longest that the certificate of a log may last, in seconds, whatever the root lists. */
export const maxLogLife = 631_152_000;
/** For how many seconds a cosignature is recent. */
export const maxCosignatureAge = 86_400;
export const maxPolicyBytes = MiB;
export const maxPolicyLines = 256;
