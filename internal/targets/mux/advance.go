package mux

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/probe"
)

// advance drives a change of stage. The claim itself moves the work, so there
// is nothing left to write or to observe.
type advance struct{}

func advanceTool() format.Tool {
	return format.Tool{
		Class:       format.ClassAuthority,
		Consequence: "Moves the work to another stage, which changes what may be done under it.",
		Fields:      map[string]format.Field{"from": {From: "/from"}, "to": {From: "/to"}},
	}
}

func (advance) Kind() targets.Kind {
	return targets.Kind{Name: format.AdvanceTool, Define: targets.Fixed(advanceTool)}
}

func (a advance) Open(targets.Folders) (targets.Driver, error) { return a, nil }

func (advance) Plan(_ context.Context, p *targets.Proposal) ([]byte, error) { return p.Arguments, nil }

func (a advance) Prepare(context.Context, *gateway.Call) (gateway.Write, error) { return a, nil }

func (advance) Send(context.Context) gateway.Result {
	return gateway.Result{Dispatch: gateway.Acknowledged}
}

func (advance) Close() {}

func (advance) Read(context.Context, *probe.Query) (*probe.Reading, error) {
	return nil, attest.BadInput.Errorf("%s has no probe", format.AdvanceTool)
}
