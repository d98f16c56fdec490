package format

import (
	"errors"
	"fmt"
	"time"
)

// Every size limit of the product. Input past one is refused at once, by name.
const (
	MaxPayload        = 1 << 20   // bytes in one of our own statements
	MaxArguments      = 16 << 20  // bytes in an action's arguments
	MaxAttestation    = 128 << 20 // bytes in a foreign attestation
	MaxPacket         = 512 << 20 // bytes in a packet or a journal file
	MaxKeyFile        = 1 << 20   // bytes in a key or signature file
	MaxObserved       = 64 << 10  // bytes in one field that a probe picks from a reply
	MaxStatements     = 256       // decisions and evidence that one grant may cite
	MaxSubjects       = 100_000   // subjects of one attestation
	MaxFiles          = 5_000     // that one action publishes
	MaxFileName       = 255       // bytes in the name of one of them
	MaxSignatures     = 64        // distinct signatures on one statement
	MaxNesting        = 64        // levels of JSON
	MaxJournal        = 1_000_000 // entries
	MaxPendingActions = 1_000     // for one actor
	MaxCatalog        = 10_000    // tools, prompts or resources that one MCP server lists
	MaxPolicy         = 4 << 20   // bytes in one file of a policy
	MaxPolicyValues   = 500_000   // values in one such file, with its aliases written out
	MaxDoctrineCost   = 100_000   // CEL's units of work, for one clause on one call
	MaxHistory        = 10_000    // commits in one history of a branch
	MaxListed         = 1_000     // exceptions of one check, changes or actions that a report lists
	MaxWitnessLines   = 256       // in a witness policy
	MaxWhole          = 1<<53 - 1 // the largest number that every JSON reader keeps exact
)

// The limits on a zip that holds an export.
const (
	MaxZipUnpacked  = 64 << 30 // bytes in all its files
	MaxZipRatio     = 100      // times its own size that they may take
	ZipAllowance    = 16 << 20 // bytes that they may take whatever the ratio
	MaxZipNames     = 500_000  // files and folders
	MaxZipName      = 1024     // bytes in the path of one
	MaxZipDirectory = 96 << 20 // bytes in its list of them
)

// Limits on what an actor newly proposes. Evidence is not held to them.
const (
	MaxField            = 64 << 10 // bytes in one field of an action
	MaxPendingFields    = 1 << 20  // bytes in the fields of one actor's pending actions
	MaxPendingArguments = 64 << 20 // bytes in their arguments
)

// Limits on time that no policy or flag can change.
const (
	// Skew is how far another machine's clock may run ahead of ours.
	Skew = 60 * time.Second
	// MaxWindow is the longest life of a grant or a probe request.
	MaxWindow = 5 * time.Minute
	// HeadLife is how long a head or a witness's word lasts, and so how long a
	// verifier who holds only that can stay unaware of a revocation.
	HeadLife = 24 * time.Hour
	// LogLife is the life of the log's key. Each new key takes every witness's operator.
	LogLife = 7305 * 24 * time.Hour
)

var (
	// ErrLimit marks input past one of the limits above.
	ErrLimit = errors.New("over the limit")
	// ErrUnsupported marks input that a later release may understand.
	ErrUnsupported = errors.New("written in a newer format")
)

// OverLimit returns an [ErrLimit] that names the limit.
func OverLimit(what string, limit int, unit string) error {
	if unit == "bytes" && limit%(1<<20) == 0 {
		limit, unit = limit>>20, "MiB"
	}
	return fmt.Errorf("%s: %w of %d %s", what, ErrLimit, limit, unit)
}
