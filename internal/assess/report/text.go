package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/verify"
)

// shown is how much of a list a terminal is shown.
const shown = 20

func verdictLine(name string, v verify.Verdict, stale bool, asOf time.Time, message string, reason attest.Reason) string {
	text := name + ": " + string(v)
	if stale && reliable(v) {
		text += " as of " + stamp(asOf)
	}
	if reason != "" {
		text += fmt.Sprintf(": %s [%s]", message, reason)
	}
	return visible.Line(text) + "\n"
}

func checkRows(checks []line) (rows [][]string) {
	for _, c := range checks {
		if c.Status == verify.Passed {
			c.Message = c.Claim
		}
		rows = append(rows, []string{c.Word(), strings.TrimSuffix(c.Name+": "+c.Message, ": ")})
	}
	return rows
}

func block(title string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	if title != "" {
		title = "\n" + title + "\n"
	}
	return title + visible.Indent(visible.Table(rows), "  ")
}

// labelled returns values under names that someone else chose. The label keeps
// a name such as "outcome" from passing for a row of ours.
func labelled(label string, values map[string]string) [][]string {
	rows := visible.Pairs(values)
	for _, row := range rows {
		row[0] = label + " " + row[0]
	}
	return rows
}

// firstOf returns a block of the first few items, each of which may take several rows.
func firstOf[T any](title string, items []T, rowsOf func(T) [][]string) string {
	if len(items) > shown {
		title, items = fmt.Sprintf("%s (the first %d; --html lists more)", title, shown), items[:shown]
	}
	var rows [][]string
	for _, item := range items {
		rows = append(rows, rowsOf(item)...)
	}
	return block(title, rows)
}

// decisionRows tells of one approval in a packet.
func decisionRows(d verify.Decision) [][]string {
	rows := [][]string{{"approval", fmt.Sprintf("%s (%s) at %s, by the signer's clock: %s", d.Approver, kindWords(d), stamp(d.NotBefore), why(d.Reason, d.Doctrine))}}
	if d.Standing {
		rows = append(rows, []string{"  covers", covers(d.Scope)}, []string{"  limits", bounds(d)}, []string{"  admitted", use(d)})
	}
	return rows
}

// approvalText says who approved what in the period, who objected, and what changed.
func (a *Audit) approvalText() string {
	if !a.Whole() {
		return ""
	}
	text := firstOf("Who approved what", a.Totals(), func(t *Total) [][]string {
		return [][]string{{t.Approver, t.Kind, english.Count(t.Decisions, "decision") + " for " + english.Count(t.Actions, "action"),
			fmt.Sprintf("%s by %s, under binding %s", t.Tool, t.Actor, t.Binding)}}
	})
	text += firstOf("Standing decisions", a.Standing, func(s *verify.StandingApproval) [][]string {
		rows := [][]string{
			{s.ID.Short(), fmt.Sprintf("%s (%s) at %s: %s", s.Approver, kindWords(s.Decision), loggedAt(s.Approval), why(s.Reason, s.Doctrine))},
			{"  covers", covers(s.Scope) + ", under binding " + s.Binding}, {"  limits", bounds(s.Decision)}, {"  admitted", admitted(s)},
		}
		if s.Withdrawn != "" {
			rows = append(rows, []string{"  withdrawn", s.Withdrawn})
		}
		return rows
	})
	text += firstOf("Approvals of one action", a.Approvals, func(p verify.Approval) [][]string {
		kind := p.Kind
		if p.Revoked {
			kind += ", revoked"
		}
		return [][]string{{loggedAt(p), p.Approver, kind, "action " + p.Action.Short() + ": " + why(p.Reason, p.Doctrine)}}
	})
	for _, l := range a.Events() {
		text += l.text()
	}
	return text
}

func loggedAt(p verify.Approval) string { return cmp.Or(stamp(p.LoggedAt), "no time in the log") }

// JobRows says which run of a pipeline an actor was, if it was one, and on whose word.
func JobRows(j *verify.Job) (rows [][]string) {
	if j == nil {
		return nil
	}
	return append([][]string{{"job", jobWord(j)}}, labelled("  its", j.Claims)...)
}

func jobWord(j *verify.Job) string {
	return fmt.Sprintf("certified under the rule %s; the authority says that %s vouched for this", j.Rule, j.Issuer)
}

// Text returns the verdict on a packet for a terminal. The story is told if
// the report has no action of its own to tell of.
func (p Packet) Text(story [][]string) string {
	if a := p.Action; a != nil {
		story = append([][]string{{"action", fmt.Sprintf("%s by %s (%s)", a.Tool, a.Actor, a.ID.Short())}}, labelled("field", p.Asked())...)
		for _, f := range a.Files {
			story = append(story, []string{"file", f.Name + ": " + describeFile(f)})
		}
		story = append(append(story, JobRows(a.Job)...),
			[]string{"approved by", fmt.Sprintf("%s, under binding %s", approvers(a), bindingName(a.Binding))})
		for _, d := range a.Decisions {
			story = append(story, decisionRows(d)...)
		}
		story = append(story, []string{"outcome", fmt.Sprintf("%s (%s) at %s; independence %s", a.Outcome, a.Dispatch, stamp(a.SealedAt), a.Independence)})
		if text := source(a); text != "" {
			story = append(story, []string{"known by", text})
		}
		if text := unproved(a); text != "" {
			story = append(story, []string{"not proved", text})
		}
		if onto := a.Observed[format.MergedOnto]; onto != "" {
			story = append(story, []string{"merged onto", onto}, []string{"merged as", a.Observed[format.MergedAs]})
		}
	}
	if len(story) > 0 && !reliable(p.Verdict) {
		story = append(story, []string{"caution", "this is what the signed statements say; given the verdict, do not rely on it"})
	}
	return verdictLine(p.Name, p.Verdict, p.Stale, p.AsOf, p.Message, p.Reason) + noteLines(p.CustodyNote(), p.WitnessNote()) + block("", story) + block("Checks", checkRows(p.Lines()))
}

// Text returns an audit for a terminal.
func (a *Audit) Text() string {
	var summary, exceptions, releases, provenance, measures, trusted, notes [][]string
	if a.Whole() {
		var outcomes []string
		for _, o := range a.Outcomes() {
			outcomes = append(outcomes, english.Number(o.Count)+" "+o.Name)
		}
		summary = [][]string{
			{"period", fmt.Sprintf("%s to %s, in %s of the log", stamp(a.From), stamp(a.To), english.Count(a.Entries, "entry"))},
			{"actions", strings.TrimSuffix(english.Number(a.Actions)+": "+strings.Join(outcomes, ", "), ": ")},
			{"revocations", "known as of " + stamp(a.AsOf)},
			{"profile", fmt.Sprintf("%s, by GPP %s", a.Profile.Name, a.Profile.GPP)},
		}
		if text := a.Hearsay(); text != "" {
			summary = slices.Insert(summary, 2, []string{"unchecked", text})
		}
		if text := a.Predecessor(); text != "" {
			summary = slices.Insert(summary, 1, []string{"extends", text})
		}
	}
	for _, r := range a.Releases {
		releases = append(releases, []string{releaseStory(r)})
	}
	for _, p := range a.Provenance[:min(len(a.Provenance), shown)] {
		provenance = append(provenance, []string{"action " + p.Action.Short(), p.Identity.String()})
	}
	if len(a.Provenance) > shown {
		provenance = append(provenance, []string{"and more", "--csv lists them all"})
	}
	for _, e := range a.Exceptions[:min(len(a.Exceptions), shown)] {
		exceptions = append(exceptions, []string{string(e.Verdict), place(e), fmt.Sprintf("%s [%s]", e.Message, e.Reason)})
	}
	title := "Exceptions"
	if total := a.ExceptionCount(); total > shown {
		title = fmt.Sprintf("Exceptions (the gravest %d of %s; --html and --json list more)", shown, english.Number(total))
	}
	for _, m := range a.Measures {
		measures = append(measures, []string{m.Code, m.Name, fraction(m.Ratio), value(m.Ratio, isRate(m))})
		for _, part := range m.Parts {
			if part.Numerator == nil || *part.Numerator > 0 || m.Code == "M-1" {
				measures = append(measures, []string{"", "  " + part.Name, fraction(part), value(part, false)})
			}
		}
	}
	for _, text := range a.Trusted {
		trusted = append(trusted, []string{text})
	}
	for _, text := range a.Notes {
		notes = append(notes, []string{text})
	}
	return verdictLine(a.Name, a.Verdict, a.Stale, a.AsOf, a.Message, a.Reason) + noteLines(a.CustodyNote(), a.WitnessNote()) + block("", summary) + block("Checks", checkRows(a.Lines())) +
		block(title, exceptions) + a.approvalText() + block("Releases", releases) + block("Provenance", provenance) +
		block("Measures (--html and --json say what each omits)", measures) + block("Taken on trust", trusted) + block("Notes", notes)
}

// place says where an exception is.
func place(e verify.Exception) string {
	var where []string
	if e.Entry != nil {
		where = append(where, fmt.Sprint("entry ", *e.Entry))
	}
	if e.Action != "" {
		where = append(where, "action "+e.Action.Short())
	}
	return cmp.Or(strings.Join(where, ", "), "the export")
}
