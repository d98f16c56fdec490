package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
)

// String returns the view as text.
func (v *View) String() string {
	var b strings.Builder
	line := func(indent int, text string) { b.WriteString(strings.Repeat("  ", indent) + visible.Line(text) + "\n") }
	for _, text := range v.workLines() {
		line(0, text)
	}
	for _, s := range v.Shapes {
		line(0, "shape "+s.ID)
		for _, st := range s.Stages {
			line(1, "stage "+st.title())
			for _, item := range slices.Concat(st.Bindings, st.Transitions) {
				if item.To == "" {
					line(2, "binding "+title(item.Binding))
				} else {
					line(2, "to "+item.To+", by "+title(item.Binding))
				}
				for _, row := range v.Rows(item) {
					line(3, fmt.Sprintf("%-13s %s", row[0], row[1]))
				}
			}
		}
	}
	for _, rule := range v.Workloads {
		line(0, ruleTitle(rule))
		for _, text := range DescribeRule(rule.Workload) {
			line(1, text)
		}
	}
	for _, f := range v.Findings {
		fmt.Fprintln(&b, f)
	}
	return b.String()
}

func (v *View) workLines() []string {
	w := v.Work
	if w == nil {
		return nil
	}
	lines := []string{fmt.Sprintf("work %s is in the stage %s of %s", w.ID, w.Stage, w.Shape)}
	if w.Stopped != "" {
		lines = append(lines, "stopped: "+w.Stopped)
	}
	for _, n := range w.Narrowed {
		lines = append(lines, "narrowed: "+n)
	}
	return append(lines, "reachable: "+cmp.Or(join(w.Reachable), "nothing"))
}

func (st *StageView) title() string {
	text := st.ID
	if st.Accountable != "" {
		text += ", accountable: " + st.Accountable
	}
	if st.Current {
		text += " (in force)"
	}
	return text
}

func ruleTitle(b *format.Binding) string { return "workload " + b.Name + ", version " + b.Version }

func title(b *format.Binding) string {
	text := fmt.Sprintf("%s, version %s, %s", b.Name, b.Version, b.Enforcement)
	if b.BreakGlass {
		text += ", break-glass"
	}
	return text
}

// Rows describes a binding as labels with their text.
func (v *View) Rows(item BindingView) (rows [][2]string) {
	b := item.Binding
	add := func(label string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				rows, label = append(rows, [2]string{label, text}), ""
			}
		}
	}
	add("scope", b.Owner)
	add("gate", describeGate(b.Gate))
	add("question", b.Gate.Question)
	if !ungated(b.Gate) {
		add("doctrine", each(b.Gate.Doctrine, describeClause)...)
	}
	add("advisory", join(each(b.Gate.Advisory, func(a format.Advisor) string { return a.Owner })))
	if item.To == "" {
		add("capabilities", join(b.Capabilities))
		add("tools", each(sortedKeys(b.Tools), func(id string) string { return describeTool(id, b.Tools[id]) })...)
		add("subject", match.Describe(b.Match)...)
	}
	add("sandbox", b.Sandbox)
	add("evidence", join(each(b.Evidence, requirementName)))
	add("qualification", join(b.Qualified))
	add("limits", describeLimits(b))
	add("stops on", join(b.Stop))
	add("Rule of Two", join(b.Combination))
	if v.Work != nil {
		add("totals", v.Work.Totals[b.Name]...)
		add("decisions", v.Work.Decisions[b.Name]...)
	}
	return rows
}

func ungated(g format.Gate) bool { return slices.Equal(g.Doctrine, []format.Clause{ungatedClause}) }

func describeGate(g format.Gate) string {
	if ungated(g) {
		return "none"
	}
	parts := []string{g.Mode}
	if g.Mode != format.ModeDoctrine {
		parts = append(parts, english.Count(g.Threshold, "approver"))
	}
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	add(len(g.Groups) > 0, "one from each of "+strings.Join(g.Groups, " and "))
	add(g.Presence != "", "a security key ("+g.Presence+")")
	add(g.Standing && !g.StandingOnly, "standing decisions")
	add(g.StandingOnly, "only standing decisions")
	add(g.Escalation != "", "escalates to "+g.Escalation)
	return join(parts)
}

func describeClause(c format.Clause) string {
	name := c.Name
	if c.Hard {
		name += " (hard)"
	}
	return fmt.Sprintf("%s: %s when %s", name, c.Verdict, strings.TrimSpace(strings.ReplaceAll(c.When, "\n", " ")))
}

func describeTool(id string, t format.Tool) string {
	traits := append([]string{t.Class}, t.Tags...)
	if t.Protected {
		traits = append(traits, "protected")
	}
	if t.Gateway == "" {
		traits = append(traits, "run by the host")
	}
	return fmt.Sprintf("%s (%s) for %s", id, join(traits), cmp.Or(join(t.Profiles), "no profile"))
}

func describeLimits(b *format.Binding) string {
	var limits []string
	if b.MaxDuration > 0 {
		limits = append(limits, fmt.Sprint("a decision lasts up to ", time.Duration(b.MaxDuration)*time.Second))
	}
	if b.MaxEffects > 0 {
		limits = append(limits, english.Count(b.MaxEffects, "effect")+" a work item")
	}
	for _, l := range b.Limits {
		limits = append(limits, l.String())
	}
	return join(limits)
}

// Mermaid returns the view as a flowchart. A node's id depends only on the
// names of what it stands for.
func (v *View) Mermaid() string {
	var b strings.Builder
	b.WriteString("flowchart TB\n")
	if v.Work != nil {
		fmt.Fprintf(&b, "  work>%s]\n", label(v.workLines()...))
	}
	for _, s := range v.Shapes {
		fmt.Fprintf(&b, "  subgraph %s[%s]\n", nodeID("shape", s.ID), label(s.ID))
		for _, st := range s.Stages {
			v.drawStage(&b, s, st)
		}
		b.WriteString("  end\n")
	}
	for _, rule := range v.Workloads {
		fmt.Fprintf(&b, "  %s[/%s/]\n", nodeID("workload", rule.Name), label(append([]string{ruleTitle(rule)}, DescribeRule(rule.Workload)...)...))
	}
	for i, f := range v.Findings {
		fmt.Fprintf(&b, "  finding%d>%s]\n", i, label(f.Code+", "+string(f.Level), f.Message))
	}
	return b.String()
}

func (v *View) drawStage(b *strings.Builder, s *ShapeView, st *StageView) {
	id := nodeID("stage", s.ID+" "+st.ID)
	fmt.Fprintf(b, "    %s([%s])\n", id, label(st.title()))
	if st.Current {
		fmt.Fprintf(b, "    style %s stroke-width:4px\n", id)
	}
	for _, item := range slices.Concat(st.Bindings, st.Transitions) {
		lines := []string{title(item.Binding)}
		for _, row := range v.Rows(item) {
			if slices.Contains([]string{"scope", "gate", "advisory", "capabilities", "evidence"}, row[0]) {
				lines = append(lines, row[0]+": "+row[1])
			}
		}
		if v.Work != nil {
			lines = append(lines, v.Work.Decisions[item.Binding.Name]...)
		}
		node := nodeID("binding", item.Binding.Name)
		if item.To == "" {
			fmt.Fprintf(b, "    %s --- %s[%s]\n", id, node, label(lines...))
		} else {
			fmt.Fprintf(b, "    %s --> %s{{%s}} --> %s\n", id, node, label(lines...), nodeID("stage", s.ID+" "+item.To))
		}
		if item.Binding.Enforcement != format.Enforced {
			fmt.Fprintf(b, "    style %s stroke-dasharray:5\n", node)
		}
	}
}

func nodeID(kind, name string) string {
	return kind + "_" + escape(name, "", "_%x_")
}

// label quotes lines so that Mermaid reads no markup in them.
func label(lines ...string) string {
	return `"` + strings.Join(each(lines, func(line string) string { return escape(visible.Line(line), " ,.:/@()-", "#%d;") }), "<br/>") + `"`
}

func escape(s, kept, as string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(kept, r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, as, r)
		}
	}
	return b.String()
}
