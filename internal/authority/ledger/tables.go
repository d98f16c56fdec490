package ledger

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Get implements rules.State.
func (t *Tx) Get(name string) string {
	value, known := t.state[name]
	if !known {
		t.row(`SELECT value FROM state WHERE name = $1`, name).into(&value)
		t.state[name] = value
	}
	return value
}

// Set implements rules.State.
func (t *Tx) Set(name, value string) {
	if value == "" {
		t.exec(`DELETE FROM state WHERE name = $1`, name)
	} else {
		t.exec(`INSERT INTO state (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, name, value)
	}
	t.state[name] = value
}

// Put stores an envelope, a record or an attestation, unless its id is there.
func (t *Tx) Put(id attest.ID, data []byte) {
	t.exec(`INSERT INTO objects (id, data) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING`, id, data)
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
	Since    format.Time // when it was proposed, and later when it was claimed
	Expires  format.Time // with its actor's certificate
	Gateway  string
	Claim    attest.ID
	Receipt  attest.ID // the latest
}

const selectActions = `SELECT id, actor, progress, since, expires, gateway, claim, receipt FROM actions `

func (a *Action) columns() []any {
	return []any{&a.ID, &a.Actor, &a.Progress, &a.Since, &a.Expires, &a.Gateway, &a.Claim, &a.Receipt}
}

// Action returns an action's row, or nil.
func (t *Tx) Action(id attest.ID) *Action {
	a := new(Action)
	if !t.row(selectActions+`WHERE id = $1`, id).into(a.columns()...) {
		return nil
	}
	return a
}

// PutAction adds or replaces an action's row.
func (t *Tx) PutAction(a *Action) {
	t.exec(`INSERT INTO actions (id, actor, progress, since, expires, gateway, claim, receipt) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (id) DO UPDATE SET progress = $3, since = $4, gateway = $6, claim = $7, receipt = $8`,
		a.ID, a.Actor, a.Progress, a.Since, a.Expires, a.Gateway, a.Claim, a.Receipt)
}

// PendingActions returns the actions that may yet be claimed, oldest first.
func (t *Tx) PendingActions() []Action {
	return list(t, (*Action).columns, selectActions+`WHERE progress = $1 AND expires > $2 ORDER BY since, id`, Pending, t.now)
}

// CountPending returns how many of [Tx.PendingActions] are one actor's.
func (t *Tx) CountPending(actor string) (n int) {
	t.row(`SELECT count(*) FROM actions WHERE progress = $1 AND actor = $2 AND expires > $3`, Pending, actor, t.now).into(&n)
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
	t.exec(`INSERT INTO arguments (action, salt, data) VALUES ($1, $2, $3)`, action, o.Salt, o.Data)
}

// Arguments returns an action's raw arguments.
func (t *Tx) Arguments(action attest.ID) (o format.Opening) {
	t.row(`SELECT salt, data FROM arguments WHERE action = $1`, action).into(&o.Salt, &o.Data)
	return o
}

// FileDecision files the decision at a log index under what it is about.
func (t *Tx) FileDecision(topic attest.ID, index int64, id attest.ID, expires format.Time) {
	t.exec(`INSERT INTO decisions (topic, idx, id, expires) VALUES ($1, $2, $3, $4)`, topic, index, id, int64(expires))
}

// DateDecision says when a decision runs out that was filed without saying so.
func (t *Tx) DateDecision(index int64, expires format.Time) {
	t.exec(`UPDATE decisions SET expires = $1 WHERE idx = $2`, int64(expires), index)
}

// Decisions returns the decisions on a topic, newest first.
func (t *Tx) Decisions(topic attest.ID) []attest.ID {
	return list(t, single[attest.ID], `SELECT id FROM decisions WHERE topic = $1 ORDER BY idx DESC`, topic)
}

// UnspentDecisions returns the decisions that have not run out and are standing
// or about a pending action, oldest first.
func (t *Tx) UnspentDecisions(now format.Time) []attest.ID {
	return list(t, single[attest.ID], `SELECT id FROM decisions WHERE expires > $1
		AND NOT EXISTS (SELECT 1 FROM actions WHERE actions.id = decisions.topic AND progress <> $2) ORDER BY idx`, int64(now), Pending)
}

// LiveDecisions is [Tx.Decisions] without those that have run out, but for the last n to do so.
func (t *Tx) LiveDecisions(topic attest.ID, now format.Time, n int) []attest.ID {
	return list(t, single[attest.ID], `SELECT id FROM (
		SELECT id, idx FROM decisions WHERE topic = $1 AND expires > $2 UNION ALL
		SELECT id, idx FROM (SELECT id, idx FROM decisions WHERE topic = $1 AND expires <= $2 ORDER BY expires DESC LIMIT $3) AS ended
	) AS chosen ORDER BY idx DESC`, topic, int64(now), n)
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
	t.exec(`INSERT INTO evidence (subject, id, summary) VALUES ($1, $2, $3) ON CONFLICT (subject, id) DO NOTHING`,
		topicOf(r, e.Subject), format.Sum(summary), summary)
}

// Evidence returns what is filed under a requirement, about a subject.
func (t *Tx) Evidence(r format.Requirement, subject string) []format.Evidence {
	var all []format.Evidence
	for _, summary := range list(t, single[[]byte], `SELECT summary FROM evidence WHERE subject = $1 ORDER BY id`, topicOf(r, subject)) {
		var e format.Evidence
		if err := format.Unmarshal(summary, &e); err != nil {
			t.Corrupt(err)
		}
		all = append(all, e)
	}
	return all
}
