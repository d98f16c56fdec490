package api

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// An Embedded authority runs in this process. The inbox and the notifier ask no more of one.
type Embedded interface {
	// Watch answers the process itself, which may read everything.
	Watch() Watcher
	// WatchAs answers as it would answer a key.
	WatchAs(key attest.ID) Watcher
	// Memos runs fn as one transaction.
	Memos(ctx context.Context, fn func(Memos) error) error
}

// A Watcher is an [Authority] that also says what is new.
type Watcher interface {
	Authority
	// Pulse is cheap, and changes when an action's status may have.
	Pulse(ctx context.Context) (string, error)
	// Recent lists every unresolved action, up to n others that no longer wait,
	// and those that were lately released.
	Recent(ctx context.Context, n int) ([]*Status, error)
}

// LinkMemo names the memo that holds the address of an action's page in the inbox, up to the digits of its id.
const LinkMemo = "link/action"

// Memos are small values that expire. All replicas share them, and no evidence rests on one.
type Memos interface {
	Now() format.Time
	Memo(name string, v any) bool
	MemoNames(folder string) []string
	PutMemo(name string, v any, expires format.Time)
	DropMemo(name string)
}
