package gate

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// NeedsHuman reports whether no automated decision can admit a tool under b.
func NeedsHuman(b *format.Binding, tool string) bool {
	return b.Gate.Mode == format.ModeHuman || b.Tools[tool].Protected || b.BreakGlass || len(b.Combination) > 0
}

// Quorum checks that these eligible approvers are enough to admit a tool.
func Quorum(b *format.Binding, tool string, approvers []*format.Certificate) error {
	automated := slices.ContainsFunc(approvers, func(c *format.Certificate) bool { return !c.Human })
	if automated && !NeedsHuman(b, tool) {
		return nil
	}
	people := People(approvers)
	group := unrepresented(b.Gate.Groups, people)
	switch n := int64(len(people)); {
	case n >= b.Gate.Threshold && group == "":
		return nil
	case n == 0 && automated:
		return attest.HumanRequired.Errorf("binding %s needs a person's decision for %s", b.Name, tool)
	case n >= b.Gate.Threshold:
		return attest.ApprovalMissing.Errorf("it needs an approval from the group %s", group)
	case b.Gate.Threshold == 1:
		return attest.ApprovalMissing.Errorf("it needs an approval")
	default:
		return attest.ApprovalMissing.Errorf("it has %d of the %d approvals that it needs", n, b.Gate.Threshold)
	}
}

// People returns each human approver whose name and key both differ from those
// of every earlier one that it returns.
func People(approvers []*format.Certificate) []*format.Certificate {
	var people []*format.Certificate
	for _, c := range approvers {
		if c.Human && !slices.ContainsFunc(people, func(p *format.Certificate) bool {
			return p.Principal == c.Principal || slices.Equal(p.Key.Public, c.Key.Public)
		}) {
			people = append(people, c)
		}
	}
	return people
}

// unrepresented seats a different person for each group, moving those already
// seated where that helps, and returns the first group left empty.
func unrepresented(groups []string, people []*format.Certificate) string {
	seats := make([]string, len(people))
	var seat func(group string, tried []bool) bool
	seat = func(group string, tried []bool) bool {
		for i, p := range people {
			if tried[i] || !slices.Contains(p.Groups, group) {
				continue
			}
			tried[i] = true
			if seats[i] == "" || seat(seats[i], tried) {
				seats[i] = group
				return true
			}
		}
		return false
	}
	for _, group := range groups {
		if !seat(group, make([]bool, len(people))) {
			return group
		}
	}
	return ""
}

// Signers returns the certificate behind each decision.
func Signers(decisions []*signed.Decision) []*format.Certificate {
	signers := make([]*format.Certificate, len(decisions))
	for i, d := range decisions {
		signers[i] = d.By.Certificate
	}
	return signers
}
