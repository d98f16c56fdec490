package ledger

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// FileDecision files the decision at a log index under what it is about, until a time.
func (t *Tx) FileDecision(topic attest.ID, index int64, id attest.ID, expires format.Time) {
	ids := slices.Concat([]attest.ID{id}, t.Decisions(topic))
	t.queue(rowKey{table: decisionsTable, name: string(topic), index: index}, topic, index, id, expires)
	t.own.rows[rowKey{table: topicsView, name: string(topic)}] = small(ids, len(ids))
}

// DateDecision says when a decision runs out that was filed without saying so.
func (t *Tx) DateDecision(index int64, expires format.Time) {
	t.exec(`UPDATE decisions SET expires = $1 WHERE idx = $2`, expires, index)
}

// lastEnded is how many decisions that have run out are still worth telling of.
const lastEnded = 16

// Decisions returns, newest first, every decision on a topic that has not run out, and the latest that have.
func (t *Tx) Decisions(topic attest.ID) []attest.ID {
	return lookup(t, rowKey{table: topicsView, name: string(topic)}, func() ([]attest.ID, int) {
		ids := listStored(t, single[attest.ID], `SELECT id FROM (
			SELECT id, idx FROM decisions WHERE topic = $1 AND expires > $2 UNION ALL
			SELECT id, idx FROM (SELECT id, idx FROM decisions WHERE topic = $1 AND expires <= $2 ORDER BY expires DESC LIMIT $3) AS ended
		) AS chosen ORDER BY idx DESC`, topic, t.now, lastEnded)
		return ids, len(ids)
	})
}

// LastStanding is the latest time until which a standing decision is filed. An
// exact one is filed for ever, and so the two can be told apart.
const LastStanding = format.Never - 1

// UnspentDecisions returns the decisions that are standing and have not run
// out, or are about a pending action, oldest first.
func (t *Tx) UnspentDecisions(now format.Time) []attest.ID {
	// Each half has an index, so the cost does not grow with the log.
	return list(t, single[attest.ID], `SELECT id FROM (
		SELECT id, idx FROM decisions WHERE expires > $1 AND expires < 253402300799 UNION ALL
		SELECT id, idx FROM decisions WHERE topic IN (SELECT id FROM actions WHERE progress = $2 AND expires > $1)
	) AS unspent ORDER BY idx`, now, Pending)
}
