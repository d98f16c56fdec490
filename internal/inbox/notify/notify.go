// Package notify tells people that something wants their attention. A notice
// has a link, and no argument, field or reason: only names that the root signed.
//
// Notices are worked out from the state of the ledger, which also remembers
// those that were sent. So a restart or a second replica repeats none, and what
// happened while the service was down is still told.
package notify

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
)

// The events.
const (
	Pending    = "pending"
	Escalated  = "escalated"
	Unresolved = "unresolved"
	Released   = "released"
	Landed     = "landed" // although it was released
	Expiring   = "expiring"
	Stalled    = "stalled"
	Summary    = "summary" // stands for many at once
	Test       = "test"
)

var events = []string{Pending, Escalated, Unresolved, Released, Landed, Expiring, Stalled}

// A Notice is what is sent.
type Notice struct {
	Version   int         `json:"version"`
	Event     string      `json:"event"`
	Message   string      `json:"message"`
	Link      string      `json:"link"`
	Action    attest.ID   `json:"action,omitempty"`
	Approvers []string    `json:"approvers,omitempty"` // who may yet sign
	Expires   format.Time `json:"expires,omitzero"`

	about string // with the event, what makes it the same notice
}

func (n *Notice) memo() string { return "notify/v1/" + n.Event + "/" + n.about }

const (
	interval = 3 * time.Second
	// Past mostAtOnce, one summary goes in place of them all.
	mostAtOnce = 10
	// How long a notice is not sent again: while it is being sent, which outlasts
	// mostAtOnce time-outs; after it failed; and after it arrived.
	whileSending = 5 * time.Minute
	afterFailure = 30 * time.Second
	afterSuccess = 90 * 24 * time.Hour
)

// A Notifier watches one authority.
type Notifier struct {
	Sender    *Sender
	Authority api.Embedded
	Client    *client.Client // of that authority's local session
	Root      attest.ID
	// Link returns the address of an action's page, or with no id of the inbox.
	Link func(action attest.ID) string
	Log  *slog.Logger
}

// Run sweeps whenever something may have changed, until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	var swept string
	for {
		// The service itself reports a ledger that gives no pulse.
		if pulse, err := n.Authority.Watch().Pulse(ctx); err == nil && pulse != swept {
			swept, err = pulse, n.Sweep(ctx)
			if err != nil && ctx.Err() == nil {
				n.Log.WarnContext(ctx, "a notice was not sent, and will be tried again", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

// Sweep sends the notices that are due.
func (n *Notifier) Sweep(ctx context.Context) error {
	due, err := n.survey(ctx)
	if err != nil {
		return err
	}
	err = n.Authority.Memos(ctx, func(m api.Memos) error {
		due = slices.DeleteFunc(due, func(notice *Notice) bool {
			if !n.Sender.wants(notice.Event) || m.Memo(notice.memo(), new(bool)) {
				return true
			}
			m.PutMemo(notice.memo(), true, m.Now().Add(whileSending))
			return false
		})
		return nil
	})
	for err == nil && len(due) > 0 {
		notice, told := due[0], 1
		if len(due) > mostAtOnce {
			notice, told = summarize(due), len(due)
		}
		notice.Link = n.Link(notice.Action)
		if err = n.Sender.Send(ctx, notice); err != nil {
			_ = n.rest(ctx, due, afterFailure) // or else they are due again after whileSending
		} else {
			err, due = n.rest(ctx, due[:told], afterSuccess), due[told:]
		}
	}
	return err
}

// rest keeps notices from being sent for a while. It does so even as the
// service stops, or the next start would repeat them.
func (n *Notifier) rest(ctx context.Context, notices []*Notice, d time.Duration) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	return n.Authority.Memos(ctx, func(m api.Memos) error {
		for _, notice := range notices {
			m.PutMemo(notice.memo(), true, m.Now().Add(d))
		}
		return nil
	})
}

func summarize(notices []*Notice) *Notice {
	counts := map[string]int{}
	for _, notice := range notices {
		counts[notice.Event]++
	}
	message, joint := fmt.Sprint(len(notices), " things need attention"), ":"
	for _, event := range events {
		if counts[event] > 0 {
			message, joint = fmt.Sprintf("%s%s %d %s", message, joint, counts[event], event), ","
		}
	}
	return &Notice{Event: Summary, Message: message + "."}
}
