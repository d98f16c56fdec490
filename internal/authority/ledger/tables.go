package ledger

import (
	"fmt"
	"iter"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Get implements rules.State.
func (t *Tx) Get(name string) string {
	return lookup(t, rowKey{table: stateTable, name: name}, func() (value string, _ int) {
		t.stored(`SELECT value FROM state WHERE name = $1`, name).into(&value)
		return value, len(name) + len(value)
	})
}

// Set implements rules.State.
func (t *Tx) Set(name, value string) {
	key := rowKey{table: stateTable, name: name}
	if value == "" {
		t.queue(key)
	} else {
		t.queue(key, name, value)
	}
	t.own.rows[key] = small(value, len(value))
}

// Put stores an envelope, a record or an attestation, unless its id is there.
func (t *Tx) Put(id attest.ID, data []byte) {
	key := rowKey{table: objectsTable, name: string(id)}
	if t.own.queued[key] == nil && t.earlier.queued[key] == nil {
		t.queue(key, id, data)
	}
}

// Object returns what [Tx.Put] stored, or nil.
func (t *Tx) Object(id attest.ID) (data []byte) {
	t.row(`SELECT data FROM objects WHERE id = $1`, id).into(&data)
	return data
}

// WithPrefix returns at most n ids of objects that begin with these hex digits.
func (t *Tx) WithPrefix(digits string, n int) []attest.ID {
	return list(t, single[attest.ID], `SELECT id FROM objects WHERE id >= $1 AND id < $2 ORDER BY id LIMIT $3`, "sha256:"+digits, "sha256:"+digits+"g", n)
}

// How far an action has come. This only helps to find actions: what is allowed
// is for package rules to say.
const (
	Pending   = "pending"
	Unsettled = "unsettled" // claimed, with no manifest or an unresolved one
	Released  = "released"  // unsettled, but people have said that it will never land
	Closed    = "closed"
)

// An Action is a row of the index of actions.
type Action struct {
	ID       attest.ID
	Actor    string
	Progress string
	Since    format.Time // when it was proposed, and later when it was claimed or closed
	Expires  format.Time // with its actor's certificate
	Gateway  string
	Claim    attest.ID
	Receipt  attest.ID // the latest

	ArgumentBytes, FieldBytes int64 // as it was proposed
}

const selectActions = `SELECT id, actor, progress, since, expires, gateway, claim, receipt, argument_bytes, field_bytes FROM actions `

func (a *Action) columns() []any {
	return []any{&a.ID, &a.Actor, &a.Progress, &a.Since, &a.Expires, &a.Gateway, &a.Claim, &a.Receipt, &a.ArgumentBytes, &a.FieldBytes}
}

// Action returns an action's row, or nil.
func (t *Tx) Action(id attest.ID) *Action {
	a := lookup(t, rowKey{table: actionsTable, name: string(id)}, func() (a Action, _ int) {
		t.stored(selectActions+`WHERE id = $1`, id).into(a.columns()...)
		return a, 0
	})
	if a.ID == "" {
		return nil
	}
	return &a
}

// PutAction adds an action's row, or replaces all of it but its actor, its end and its sizes.
func (t *Tx) PutAction(row *Action) {
	a := *row
	if first := t.Action(a.ID); first != nil {
		a.Actor, a.Expires, a.ArgumentBytes, a.FieldBytes = first.Actor, first.Expires, first.ArgumentBytes, first.FieldBytes
		if first.Progress == Pending && a.Progress == Closed {
			a.Since = t.now
		}
	}
	key := rowKey{table: actionsTable, name: string(a.ID)}
	t.queue(key, a.ID, a.Actor, a.Progress, a.Since, a.Expires, a.Gateway, a.Claim, a.Receipt, a.ArgumentBytes, a.FieldBytes)
	t.own.rows[key] = a
}

// PendingActions yields the actions that may yet be claimed, oldest first, from
// after a row on. They are one actor's, or with "" everyone's.
func (t *Tx) PendingActions(actor string, after Action) iter.Seq[Action] {
	const atOnce = 256
	whose := `actor = $2`
	if actor == "" {
		whose = `actor <> $2`
	}
	query := selectActions + `WHERE progress = $1 AND ` + whose + ` AND expires > $3 AND (since > $4 OR since = $4 AND id > $5) ORDER BY since, id LIMIT $6`
	return func(yield func(Action) bool) {
		for {
			rows := list(t, (*Action).columns, query, Pending, actor, t.now, after.Since, after.ID, atOnce)
			for _, after = range rows {
				if !yield(after) {
					return
				}
			}
			if len(rows) < atOnce {
				return
			}
		}
	}
}

// A Backlog is what an actor has pending.
type Backlog struct{ Actions, ArgumentBytes, FieldBytes int64 }

// CountPending adds up one actor's [Tx.PendingActions]. It may count some that
// an earlier call of the same commit has closed.
func (t *Tx) CountPending(actor string) (n Backlog) {
	t.stored(`SELECT count(*), CAST(coalesce(sum(argument_bytes), 0) AS BIGINT), CAST(coalesce(sum(field_bytes), 0) AS BIGINT)
		FROM actions WHERE progress = $1 AND actor = $2 AND expires > $3`, Pending, actor, t.now).into(&n.Actions, &n.ArgumentBytes, &n.FieldBytes)
	for _, b := range []batch{t.earlier.batch, t.own} {
		for key := range b.queued {
			if a, ok := b.rows[key].(Action); ok && a.Actor == actor && a.Progress == Pending {
				n = Backlog{n.Actions + 1, n.ArgumentBytes + a.ArgumentBytes, n.FieldBytes + a.FieldBytes}
			}
		}
	}
	return n
}

// ClaimedActions returns a gateway's claims since a time that have come this far, oldest first.
func (t *Tx) ClaimedActions(gateway, progress string, since format.Time) []Action {
	return list(t, (*Action).columns, selectActions+`WHERE progress = $1 AND gateway = $2 AND since >= $3 ORDER BY since, id`, progress, gateway, since)
}

// ActionsThatAre returns every action that has come this far, oldest first.
func (t *Tx) ActionsThatAre(progress string) []Action {
	return list(t, (*Action).columns, selectActions+`WHERE progress = $1 ORDER BY since, id`, progress)
}

// ClosePending closes every pending action.
func (t *Tx) ClosePending() {
	t.exec(`UPDATE actions SET progress = $1 WHERE progress = $2`, Closed, Pending)
}

// PutArguments stores an action's raw arguments.
func (t *Tx) PutArguments(action attest.ID, o format.Opening) {
	key := rowKey{table: argumentsTable, name: string(action)}
	t.queue(key, action, o.Salt, o.Data)
	t.own.rows[key] = small(o, len(o.Data))
}

// Arguments returns an action's raw arguments. The caller must not change them.
func (t *Tx) Arguments(action attest.ID) format.Opening {
	return lookup(t, rowKey{table: argumentsTable, name: string(action)}, func() (o format.Opening, _ int) {
		t.stored(`SELECT salt, data FROM arguments WHERE action = $1`, action).into(&o.Salt, &o.Data)
		return o, len(o.Data)
	})
}

// topicOf includes what a requirement trusts, so that evidence that was checked
// under one trusted root does not meet a requirement that pins another.
func topicOf(r format.Requirement, subject string) attest.ID {
	return format.Sum(fmt.Appendf(nil, "%q %q %q %q", r.PredicateType, r.Signer, []byte(r.Trust), subject))
}

// PutEvidence files an attestation under the requirement that it was checked against.
func (t *Tx) PutEvidence(r format.Requirement, e format.Evidence) {
	summary, err := format.Marshal(e)
	t.must(err)
	t.execAside(`INSERT INTO evidence (subject, id, summary) VALUES ($1, $2, $3) ON CONFLICT (subject, id) DO NOTHING`,
		topicOf(r, e.Subject), format.Sum(summary), summary)
}

// Evidence returns what is filed under a requirement, about a subject.
func (t *Tx) Evidence(r format.Requirement, subject string) []format.Evidence {
	var all []format.Evidence
	for _, summary := range listStored(t, single[[]byte], `SELECT summary FROM evidence WHERE subject = $1 ORDER BY id`, topicOf(r, subject)) {
		var e format.Evidence
		if err := format.Unmarshal(summary, &e); err != nil {
			t.Corrupt(err)
		}
		all = append(all, e)
	}
	return all
}
