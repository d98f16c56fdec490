// Package doctor looks a home over. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/policy"
)

// How a check came out. A warning is something to put right that stops nothing today.
const (
	OK   = "ok"
	Warn = "warn"
	Fail = "fail"
)

// A Finding is one check of one thing.
type Finding struct {
	Check   string        `json:"check"` // files, authority, clock, tls, keys, kms, roles, gateway, probe, witness, target or host
	Status  string        `json:"status"`
	Message string        `json:"message"`
	Reason  attest.Reason `json:"reason,omitempty"` // of a failure
}

// Findings are in the order in which they were made.
type Findings []Finding

// Err returns nil if no check failed. Something out of reach comes first,
// since it may be why the others did.
func (all Findings) Err() error {
	failed := slices.DeleteFunc(slices.Clone(all), func(f Finding) bool { return f.Status != Fail })
	if len(failed) == 0 {
		return nil
	}
	f := failed[max(0, slices.IndexFunc(failed, func(f Finding) bool { return f.Reason == attest.Unavailable }))]
	return f.Reason.Errorf("%d of %d checks failed", len(failed), len(all))
}

type exam struct {
	*home.Home
	findings Findings
}

func (e *exam) note(check, status, message string, args ...any) {
	e.findings = append(e.findings, Finding{Check: check, Status: status, Message: fmt.Sprintf(message, args...)})
}

// report notes that a thing is in order if err is nil, and otherwise why it is not.
func (e *exam) report(check, thing, good string, err error) {
	if err == nil {
		e.note(check, OK, "%s %s", thing, good)
	} else {
		e.findings = append(e.findings, Finding{check, Fail, thing + ": " + err.Error(), attest.ReasonOf(err)})
	}
}

// Examine runs every check that the home allows. The policy may be nil.
func Examine(ctx context.Context, h *home.Home, p *policy.Policy) Findings {
	e := &exam{Home: h}
	e.files()
	if c := e.authority(ctx); c != nil {
		roles := e.keys(c)
		e.kms(ctx, c)
		e.sharing(c, roles)
		e.peers(ctx, c, roles)
		e.witnesses(ctx)
	}
	e.targets(ctx)
	if p != nil {
		e.hosts(p)
	}
	return e.findings
}

func (e *exam) hosts(p *policy.Policy) {
	for _, c := range p.Controls() {
		if c.Enforced {
			e.note("host", OK, "%s, as the policy declares", c)
		} else if len(c.ReliedOnBy) > 0 {
			e.note("host", Warn, "%s, and the bindings %q rely on it", c, c.ReliedOnBy)
		} else {
			e.note("host", Warn, "%s", c)
		}
	}
}
