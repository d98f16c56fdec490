package ledger

// Names returns the names in the rules' state that begin with a prefix.
func (t *Tx) Names(prefix string) []string {
	return list(t, single[string], `SELECT name FROM state WHERE name > $1 AND name < $2 ORDER BY name`, prefix, prefix+"~")
}
