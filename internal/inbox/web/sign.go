package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
)

// Whatever a passkey signs takes two requests. The first drafts a statement, and
// the second hands it in. The authority judges it as it would one from anywhere else.

// reason returns what the reader typed, with the line ends that a terminal would give.
func (q *request) reason() string {
	return strings.TrimSpace(strings.ReplaceAll(q.r.PostForm.Get("reason"), "\r\n", "\n"))
}

func (q *request) askDecision(d *format.Decision) error {
	draft, err := client.Detach(d)
	if err != nil {
		return err
	}
	return q.ask(draft.Message(), q.me.Key.Credential)
}

// takeDecision hands in the decision that the passkey signed, and returns its id.
func (q *request) takeDecision() (attest.ID, error) {
	draft, err := client.ParseDetached(q.bytes("message"))
	if err != nil {
		return "", attest.BadInput.Errorf("what was signed cannot be read: %v", err)
	}
	signature, err := q.assertion()
	if err != nil {
		return "", err
	}
	e, err := draft.Attach(q.me, signature)
	if err != nil {
		return "", err
	}
	return e.ID(), q.session.Submit(q.ctx, attest.NewSet(e))
}

func (q *request) askChange(c *format.Change) error {
	c.Signer = q.me.ID()
	message, err := client.ChangeMessage(c)
	if err != nil {
		return err
	}
	return q.ask(message, q.me.Key.Credential)
}

// takeChange hands in the change that the passkey signed.
func (q *request) takeChange() error {
	signature, err := q.assertion()
	if err != nil {
		return err
	}
	e, err := client.AttachToChange(q.bytes("message"), q.me, signature)
	if err != nil {
		return err
	}
	if err := q.session.Submit(q.ctx, attest.NewSet(e)); err != nil {
		return err
	}
	return q.done("")
}

// lives returns how long an approval under a binding may last, and the one to suggest.
func lives(b *format.Binding) (all []time.Duration, usual time.Duration) {
	limit := cmp.Or(time.Duration(b.MaxDuration)*time.Second, 7*24*time.Hour)
	all = slices.DeleteFunc([]time.Duration{15 * time.Minute, time.Hour, 8 * time.Hour, client.DefaultLife}, func(d time.Duration) bool { return d >= limit })
	return append(all, limit), min(client.DefaultLife, limit)
}

func readLife(form url.Values) (time.Duration, error) {
	life, err := time.ParseDuration(form.Get("life"))
	if err != nil {
		return 0, attest.BadInput.Errorf("say how long the decision lasts")
	}
	return life, nil
}
