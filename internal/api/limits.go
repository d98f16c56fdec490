package api

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/rules"
)

// Restraints is the part of an [Authority] that tells what holds calls back, besides gates.
type Restraints interface {
	Restraints(ctx context.Context) (*Restrained, error)
}

// Restrained is what is suspended, and the limits that are near their end, as far as the caller may read.
type Restrained struct {
	Suspensions []Suspension `json:"suspensions"`
	Near        []Allowance  `json:"near"`
}

// An Allowance is where one total of a limit stands.
type Allowance = rules.Allowance

// A Suspension is one that stands.
type Suspension struct {
	rules.Suspension
	// Lacks is what resuming still takes.
	Lacks *attest.Error `json:"lacks,omitempty"`
}
