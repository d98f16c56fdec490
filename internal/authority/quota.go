package authority

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// This file bounds what one actor can have the authority keep and list.

// largeArguments is the size past which arguments are checked before the lock
// is taken, and are not kept for an action that is refused as it is proposed.
const largeArguments = 64 << 10

func fieldBytes(a *format.Action) (n int64) {
	for _, value := range a.Fields {
		n += int64(len(value))
	}
	return n
}

// listsFiles reports whether a field is a set of files, which has limits of its own.
func listsFiles(name, value string) bool {
	_, err := format.ParseFiles(value)
	return name == format.FilesField && err == nil
}

// withinLimits checks a new action's size, and its actor's quota.
func (t *tx) withinLimits(a *signed.Action, arguments format.Opening) error {
	for name, value := range a.Body.Fields {
		if len(value) > format.MaxField && !listsFiles(name, value) {
			return format.OverLimit(fmt.Sprintf("the field %.80q", name), format.MaxField, "bytes; shorten it, or have the policy pass it as an argument that is not a field")
		}
	}
	const advice = "; run, refuse or revoke some of them (see `countersign pending`)"
	actor := a.By.Principal
	waiting := t.CountPending(actor)
	switch {
	case waiting.Actions >= format.MaxPendingActions:
		return format.OverLimit("the pending actions of "+actor, format.MaxPendingActions, "actions"+advice)
	case waiting.ArgumentBytes+int64(len(arguments.Data)) > format.MaxPendingArguments:
		return format.OverLimit("the arguments of the pending actions of "+actor, format.MaxPendingArguments>>20, "MiB"+advice)
	case waiting.FieldBytes+fieldBytes(a.Body) > format.MaxPendingFields:
		return format.OverLimit("the fields of the pending actions of "+actor, format.MaxPendingFields>>20, "MiB"+advice)
	}
	return nil
}

// An argumentCheck compares one proposal's arguments with its action. The result
// depends on the binding alone, so one that was reached outside the lock holds inside it.
type argumentCheck struct {
	arguments format.Opening
	binding   attest.ID
	result    error
}

func (c *argumentCheck) under(b *signed.Binding, a *signed.Action) error {
	if c.binding != b.ID() {
		c.binding, c.result = b.ID(), gate.CheckArguments(b.Body.Tools[a.Body.Tool], a.Body, c.arguments)
	}
	return c.result
}

// checkEarly spares the lock the reading of large arguments. It decides nothing.
func (s Session) checkEarly(ctx context.Context, action *attest.Envelope, c *argumentCheck) {
	if len(c.arguments.Data) <= largeArguments {
		return
	}
	_, _ = read(ctx, s, func(t *tx) (any, error) {
		a, err := open[format.Action](t, action.ID(), action)
		if err != nil {
			return nil, err
		}
		return nil, t.admissible(a, c)
	}, format.RoleActor)
}
