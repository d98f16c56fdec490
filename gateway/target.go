package gateway

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/probe"
)

// A Call is an admitted action, with the arguments that its actor committed to.
type Call struct {
	Tool      string
	Kind      string            // the kind of target, such as "git.merge" or "http"
	Spec      []byte            // the tool's declaration in the binding, as JSON; may be empty
	Arguments []byte            // a JSON object in RFC 8785 form
	Fields    map[string]string // already checked against Arguments
	Paths     []string          // the fields that are file paths
	Nonce     string            // the action's
	EffectKey string            // as hex, fit for an idempotency key; empty if the tool has none
	Files     []File            // if the tool takes a set, whose write must be a [SetWrite]
}

// A Target is a system that the gateway holds the write credential for.
type Target interface {
	// Prepare does everything short of the write. It runs before the claim, so
	// an error spends nothing. It must refuse what its own configuration does
	// not list, whatever the binding says.
	Prepare(ctx context.Context, call *Call) (Write, error)
}

// A Write is one request, ready to go.
type Write interface {
	// Send makes the request once, with no retry and no redirect.
	Send(ctx context.Context) Result
	// Close frees what Prepare took, whether or not Send was called.
	Close()
}

// A Dispatch is what the sender knows of a write.
type Dispatch string

// The dispatch records. Any other value counts as [DispatchUnknown].
const (
	Acknowledged    Dispatch = format.Acknowledged    // the target said yes
	Rejected        Dispatch = format.Rejected        // the target said a definite no
	NotSent         Dispatch = format.NotSent         // the request certainly never left
	DispatchUnknown Dispatch = format.DispatchUnknown // it may have landed, or may yet
)

// A Result is what came of a [Write].
type Result struct {
	Dispatch Dispatch
	// StoppedAt is the file of a set, counted from 1, that was not acknowledged.
	// Those before it were, and the others were not sent. With 0, Dispatch is about all.
	StoppedAt int64
	// Reason, a code for why the write failed, enters the manifest.
	Reason attest.Reason
	// Message and Reply go back to the caller and enter no evidence. They must
	// not hold the credential.
	Message string
	Reply   []byte
}

// A Reader is a system that the probe holds a read credential for.
type Reader interface {
	// Read reports the target's state. It returns an error if it could not
	// look, and a reading that lacks fields if it looked and found nothing.
	Read(ctx context.Context, query *probe.Query) (*probe.Reading, error)
}
