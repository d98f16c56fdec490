package client

import "github.com/countersign/countersign/internal/signed"

// Shown returns the binding under which to describe the action: the one with
// this name, or with none the one that decides it. That is nil if none reaches it.
func (r *Review) Shown(name string) (*signed.Binding, error) {
	switch {
	case name != "":
		return PickBinding(r.Bindings, name)
	case len(r.Bindings) == 0:
		return nil, nil
	}
	return r.Bindings[0], nil
}
