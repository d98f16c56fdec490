package ledger

// DecidedActions returns the last n actions that had an exact decision and no
// longer wait, newest first.
func (t *Tx) DecidedActions(n int) []Action {
	return list(t, (*Action).columns, selectActions+`WHERE id IN (SELECT topic FROM decisions ORDER BY idx DESC LIMIT $1) AND progress <> $2 ORDER BY since DESC, id LIMIT $3`, 10*n, Pending, n)
}

// UnresolvedActions returns the claims that were sealed and are still not settled.
func (t *Tx) UnresolvedActions() []Action {
	return list(t, (*Action).columns, selectActions+`WHERE progress = $1 AND receipt <> '' ORDER BY since, id`, Unsettled)
}

// CountAllPending returns how many actions are pending.
func (t *Tx) CountAllPending() (n int) {
	t.row(`SELECT count(*) FROM actions WHERE progress = $1 AND expires > $2`, Pending, t.Now()).into(&n)
	return n
}
