package gateway

import (
	"context"
	"time"

	"github.com/countersign/countersign/attest"
)

// An Authority keeps the ledger. It knows the gateway as its caller. The
// gateway checks all that it returns against the pinned root.
type Authority interface {
	// Journal returns a head, the entries after the first n, and those of the
	// statements that they publish which are still of use.
	Journal(ctx context.Context, n int64) (*attest.Set, error)
	// Grant mints a grant for an action that its gate admits. It spends nothing.
	Grant(ctx context.Context, action attest.ID) (*Granted, error)
	// Claim spends an action. It succeeds at most once.
	Claim(ctx context.Context, request *ClaimRequest) (*Claimed, error)
	// Inquire returns a claim with all that it rests on, its latest manifest if
	// it has one, and a new probe request if the outcome can still be observed.
	Inquire(ctx context.Context, action attest.ID) (*Inquiry, error)
	// Seal enters a manifest in the log. The set also holds its observation and
	// probe request.
	Seal(ctx context.Context, manifest *attest.Set) error
	// Unsettled lists the caller's claims that have no final outcome.
	Unsettled(ctx context.Context) ([]Unsettled, error)
	// Packet returns an action's evidence, fit to be verified alone.
	Packet(ctx context.Context, action attest.ID) (*attest.Set, error)
}

// Granted is a grant, all that it rests on, and the action's arguments. It
// holds raw arguments, so it is not for publication.
type Granted struct {
	Statements *attest.Set `json:"statements"`
	Arguments  []byte      `json:"arguments"`
	Salt       []byte      `json:"salt"`
	// Journal is where the journal ended then, so that a gateway which has it need not ask.
	Journal Tip `json:"journal,omitzero"`
	// Examples are the salts of the actions from which its standing decisions were made.
	Examples [][]byte `json:"examples,omitempty"`
	// Released is an earlier attempt at the same effect, which people released.
	// If it has landed since, this action must not be claimed.
	Released attest.ID `json:"released,omitempty"`
}

// A Tip is a journal's last entry and its length.
type Tip struct {
	Hash   attest.ID `json:"hash"`
	Length int64     `json:"length"`
}

// A ClaimRequest presents a grant.
type ClaimRequest struct {
	Grant *attest.Set `json:"grant"`
	Nonce string      `json:"nonce"`
	// Checkpoint is the last state of the log that the gateway saw, as C2SP
	// text, or empty. The authority refuses unless its log extends that.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Seen holds a claim or a head that the gateway has seen, with what it rests
	// on. An authority whose log has lost it freezes. A request may have it in
	// place of Grant, and then claims nothing.
	Seen *attest.Set `json:"seen,omitempty"`
}

// Claimed is the answer to a [ClaimRequest]. It is empty for a call that is
// only counted.
type Claimed struct {
	Claim *attest.Set `json:"claim,omitempty"` // with its proof of inclusion under Checkpoint
	// Checkpoint is the log with the claim as its last leaf, and Consistency
	// proves that it extends the one in the request.
	Checkpoint  string   `json:"checkpoint,omitempty"`
	Consistency [][]byte `json:"consistency,omitempty"`
	// Request is a probe request that comes in the same set, if the tool has a probe.
	Request attest.ID `json:"request,omitempty"`
}

// An Inquiry is what is needed to give the account of a claim.
type Inquiry struct {
	Statements *attest.Set `json:"statements"`
	Claim      attest.ID   `json:"claim"`
	Manifest   attest.ID   `json:"manifest,omitempty"`
	Request    attest.ID   `json:"request,omitempty"`
	// Wanted is set if a release waits for the probe to look, so that even a
	// manifest with nothing new to say is of use.
	Wanted bool `json:"wanted,omitzero"`
}

// Unsettled is a claim with no manifest, or with an unresolved one.
type Unsettled struct {
	Action    attest.ID `json:"action"`
	ClaimedAt time.Time `json:"claimedAt"`
	Sealed    bool      `json:"sealed"`
	// Released is set if people have closed it. It is listed only in case it lands after all.
	Released bool `json:"released,omitzero"`
}

// A Prober answers a probe request with a signed observation.
type Prober interface {
	// Observe takes a request with all that it rests on, and returns the
	// observation with its certificate.
	Observe(ctx context.Context, request *attest.Set) (*attest.Set, error)
}
