package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
)

// listEnded asks the authority which approvals each change would end. Last
// gives the id of the published binding of a name.
func (a *app) listEnded(h *home.Home, diff *policy.Diff, last func(name string) attest.ID) error {
	for i := range diff.Changes {
		change := &diff.Changes[i]
		if change.From == "" || change.Workload {
			continue
		}
		authority, err := h.Authority(a.ctx, nil)
		if err != nil {
			return err
		}
		impact, err := authority.Impact(a.ctx, &api.Revocation{Target: last(change.Binding)})
		if err != nil {
			return err
		}
		for _, d := range impact.Ends {
			what := "an action"
			if d.Standing.Actor != "" {
				what = "calls by " + d.Standing.Actor + " (standing)"
			}
			change.Ends = append(change.Ends, visible.Line(fmt.Sprintf("decision %s: %s's approval of %s, until %s", d.ID.Short(), d.Approver, what, d.NotAfter)))
		}
		if impact.Unlisted > 0 {
			change.Ends = append(change.Ends, english.Count(impact.Unlisted, "decision")+" that this home may not read")
		}
	}
	return nil
}

// describePolicyDrafts says what drafts do to the bindings that their file
// holds. A draft names what it replaces by its digest, so the old values are
// true; one whose predecessor is left out is shown as new, and so widens.
func (a *app) describePolicyDrafts(set *attest.Set, drafts []*attest.Envelope) string {
	var before, after []*format.Binding
	var gone []attest.ID
	for _, e := range drafts {
		switch p := format.PredicateOf(e).(type) {
		case *format.Binding:
			after, gone = append(after, p), append(gone, p.Replaces)
		case *format.Change:
			if p.Op == format.OpRetire {
				gone = append(gone, p.Target)
			}
		}
	}
	if len(gone) == 0 {
		return ""
	}
	ids, drafted := map[string]attest.ID{}, slices.Clone(after)
	for e := range set.All() {
		b, ok := format.PredicateOf(e).(*format.Binding)
		if !ok || slices.Contains(drafts, e) {
			continue
		}
		if slices.Contains(gone, e.ID()) {
			if before = append(before, b); !b.IsRule() { // no decision is under a rule for jobs
				ids[b.Name] = e.ID()
			}
		} else if !slices.ContainsFunc(drafted, func(d *format.Binding) bool { return d.Name == b.Name }) {
			before, after = append(before, b), append(after, b)
		}
	}
	diff := policy.Plan(before, after)
	var notes string
	for _, id := range gone {
		if id != "" && set.Find(id) == nil {
			notes += fmt.Sprintf("Binding %s is replaced or retired. It is not in this file, so if it is in force, this may widen it.\n", id.Short())
		}
	}
	// An offline machine has no ledger, and a joined home is not made to wait for its network.
	h, err := a.homeAsItIs()
	if len(ids) > 0 && (err != nil || h.Joined() || set.Find(h.Config.Root) == nil || a.listEnded(h, diff, func(name string) attest.ID { return ids[name] }) != nil) {
		notes += fmt.Sprintf("This ends every decision under %s. The ledger is not here: `countersign policy diff` lists them.\n", visible.Line(strings.Join(slices.Sorted(maps.Keys(ids)), ", ")))
	}
	if len(diff.Changes) == 0 {
		return notes
	}
	return diff.String() + notes
}
