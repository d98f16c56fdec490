package client

import (
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
)

// Suspension returns the change that suspends an actor, a tool, a binding or "everything",
// for an approver to complete with their certificate and sign. A name that is several of
// those is written KIND:NAME.
func (c *Client) Suspension(ctx context.Context, name, reason string) (*format.Change, error) {
	w, err := c.Work(ctx, "")
	if err != nil {
		return nil, err
	}
	known := []format.Suspended{{Kind: format.SuspendAll}}
	for actor := range w.Actors() {
		known = append(known, format.Suspended{Kind: format.SuspendActor, Name: actor})
	}
	for _, b := range w.Published {
		known = append(known, format.Suspended{Kind: format.SuspendBinding, Name: b.Body.Name})
		for tool := range b.Body.Tools {
			known = append(known, format.Suspended{Kind: format.SuspendTool, Name: tool})
		}
	}
	meant := named(known, name)
	// A tool is often named like its one binding, and stopping the tool stops no less.
	if len(meant) == 2 && meant[0].Kind == format.SuspendBinding && meant[1].Kind == format.SuspendTool && onlyAdmits(w, name) {
		meant = meant[1:]
	}
	// An approver is not shown the bindings of other scopes, and can still stop them by name.
	if kind, rest, _ := strings.Cut(name, ":"); len(meant) == 0 && slices.Contains([]string{format.SuspendActor, format.SuspendTool, format.SuspendBinding}, kind) {
		meant = []format.Suspended{{Kind: kind, Name: rest}}
	}
	what, err := only(meant, attest.NotFound.Errorf("%.80q is no current actor, tool or binding of yours: name one, or \"everything\"", name))
	if err != nil {
		return nil, err
	}
	return &format.Change{Op: format.OpSuspend, Suspended: what, Target: what.ID(), Reason: reason, Epoch: w.view.Epoch(), Nonce: format.Nonce()}, nil
}

// onlyAdmits reports whether the binding of a name admits just the tool of that name.
func onlyAdmits(w *Work, name string) bool {
	for _, b := range w.Published {
		if _, has := b.Body.Tools[name]; b.Body.Name == name {
			return has && len(b.Body.Tools) == 1
		}
	}
	return false
}

// Resumption is [Client.Suspension] for one signature on the end of a suspension, which it also returns.
func (c *Client) Resumption(ctx context.Context, name, reason string) (*format.Change, *api.Suspension, error) {
	view, err := c.Directory.Sync(ctx)
	if err != nil {
		return nil, nil, err
	}
	restrained, err := c.Authority.Restraints(ctx)
	if err != nil {
		return nil, nil, err
	}
	var known []format.Suspended
	for _, s := range restrained.Suspensions {
		known = append(known, s.Suspended)
	}
	what, err := only(named(known, name), attest.NotFound.Errorf("%.80q is not suspended: see `countersign status`", name))
	if err != nil {
		return nil, nil, err
	}
	s := &restrained.Suspensions[slices.Index(known, what)]
	return &format.Change{Op: format.OpResume, Suspended: what, Target: s.ID, Reason: reason, Epoch: view.Epoch(), Nonce: format.Nonce()}, s, nil
}

// named returns the things that a name could mean, by kind.
func named(known []format.Suspended, name string) []format.Suspended {
	meant := slices.DeleteFunc(slices.Clone(known), func(s format.Suspended) bool {
		if s.Kind == format.SuspendAll {
			return name != s.Kind && name != s.Kind+":"
		}
		return name != s.Name && name != s.Kind+":"+s.Name
	})
	slices.SortFunc(meant, func(a, b format.Suspended) int { return strings.Compare(a.Kind, b.Kind) })
	return slices.Compact(meant)
}

func only(meant []format.Suspended, none error) (format.Suspended, error) {
	switch len(meant) {
	case 0:
		return format.Suspended{}, none
	case 1:
		return meant[0], nil
	}
	return format.Suspended{}, attest.BadInput.Errorf("that could be %s or %s: write it as %s:%s or %s:%s", meant[0], meant[1], meant[0].Kind, meant[0].Name, meant[1].Kind, meant[1].Name)
}
