package ledger

import (
	"strings"
	"testing"
)

func TestASpanIsReadFromAnIndex(t *testing.T) {
	l := created(t, inFile(t))
	update(t, l, func(tx *Tx) {
		for s, index := range map[Span]string{
			{}: "actions_by_time", {Actor: "agent"}: "actions_by_actor", {Progress: Unsettled}: "(progress=?",
		} {
			query, args := s.query()
			steps := list(tx, func(step *string) []any { return []any{new(int), new(int), new(int), step} }, "EXPLAIN QUERY PLAN "+query, append([]any{0, 1, ""}, args...)...)
			plan := strings.Join(steps, "; ")
			if !strings.Contains(plan, index) || s.Progress == "" && strings.Contains(plan, "TEMP B-TREE") {
				t.Errorf("%+v is read by %s", s, plan)
			}
		}
	})
}
