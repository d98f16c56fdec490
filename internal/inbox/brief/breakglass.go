package brief

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
)

// BreakGlass is the warning for an action that has been approved or admitted
// under a break-glass binding, or "". It does not depend on the binding in view.
func BreakGlass(r *client.Review) string {
	s := r.Status
	for i, b := range r.Bindings {
		if !b.Body.BreakGlass {
			continue
		}
		var names []string
		for _, d := range s.Decisions {
			if d.Binding == b.ID() && d.Verdict == format.Admit && d.Lapsed == nil && !slices.Contains(names, d.Approver) {
				names = append(names, d.Approver)
			}
		}
		const why = "which is for emergencies and goes around the ordinary gate."
		if len(names) > 0 {
			return fmt.Sprintf("It was approved by %s under %s, %s", strings.Join(names, " and "), b.Body.Name, why)
		}
		if i == 0 && (s.State == api.Ready || s.Spent()) {
			return fmt.Sprintf("It was admitted under %s, %s", b.Body.Name, why)
		}
	}
	return ""
}

const breakGlass = "Break-glass"

// describeBreakGlass adds to the warning of the binding in view, if that has one.
func (b *Brief) describeBreakGlass(r *client.Review) {
	text := BreakGlass(r)
	if text == "" {
		return
	}
	if i := slices.IndexFunc(b.Marks, func(m Note) bool { return m.Name == breakGlass }); i >= 0 {
		b.Marks[i].Text += " " + text
		return
	}
	b.Marks = slices.Insert(b.Marks, 0, Note{breakGlass, text})
}
