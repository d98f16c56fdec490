package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/core/rules"
)

// trusted says what the audit could not check.
func (a *auditor) trusted() []string {
	trusted := slices.Clone(rules.NotReplayed)
	if a.folder.From == 0 {
		return trusted
	}
	trusted = append(trusted,
		fmt.Sprintf("The %d entries before %s are proved to be in the log. Of these, only the journal's were read.", a.before, a.folder.From),
		"That no action of the period had been spent, refused or held before it, and that no earlier action still held one of its effect keys.",
	)
	tables := map[string]int{}
	for key := range a.folder.Opening {
		table, _, _ := strings.Cut(key, "/")
		tables[table]++
	}
	var given []string
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		given = append(given, fmt.Sprintf("%s: %d", table, tables[table]))
	}
	return append(trusted, fmt.Sprintf("The state of budgets, effect keys, releases, branches and work at the start, which is the exporter's word (values given: %s).", cmp.Or(strings.Join(given, ", "), "none")))
}
