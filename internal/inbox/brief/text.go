package brief

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/text/visible"
)

// Select Graphic Rendition codes.
const (
	bold   = "1"
	yellow = "1;33"
)

var lineColours = map[string]string{Header: bold, Meta: bold, Hunk: "36", Added: "32", Removed: "31"}

// A sheet is text for a terminal, in which the only controls are its own.
type sheet struct {
	strings.Builder
	colour bool
}

// line writes one line, whatever the text holds.
func (s *sheet) line(colour, text string) {
	text = visible.Text(strings.ReplaceAll(text, "\n", visible.Line("\n")))
	if s.colour && colour != "" {
		text = "\x1b[" + colour + "m" + text + "\x1b[0m"
	}
	s.WriteString(text + "\n")
}

func (s *sheet) row(colour, label string, lines ...string) {
	for _, text := range lines {
		if text != "" {
			s.line(colour, fmt.Sprintf("%-12s %s", label, visible.Line(text)))
			label = ""
		}
	}
}

// Text returns the brief for a terminal. What the actor wrote comes first and
// is indented, so that it can neither scroll the rest away nor pass for it.
// Content that is not shown is announced both above it and below.
func (b *Brief) Text(colour bool) string {
	s := &sheet{colour: colour}
	for _, m := range b.Marks {
		if m.Name == notShown {
			s.row(yellow, "Warning", m.Name+". "+m.Text)
		}
	}
	b.writeArguments(s)
	s.line("", "")
	s.row(bold, "Action", b.Title)
	s.row("", "Id", string(b.Action))
	s.row("", "Proposed", fmt.Sprintf("by %s at %s, with the tool %s, for the work %s", b.Actor, b.Proposed, b.Tool, b.Work))
	s.row("", "Target", b.Target)
	if b.Class != "" {
		s.row("", "Consequence", fmt.Sprintf("%s (%s)", b.Consequence, b.Class))
	}
	for _, f := range b.Terms {
		s.row("", f.Label, f.Lines...)
	}
	if b.Open {
		s.row("", "Expires", "unless it has run by "+b.Expires.String())
	}
	s.row("", "Needs", b.Needs)
	for _, d := range b.Decisions {
		s.row("", "Decision", describeDecision(d))
	}
	s.row("", "May sign", strings.Join(b.Awaited, ", "))
	s.row("", "State", b.State+": "+b.Situation)
	var release []string
	for _, r := range b.Releasers {
		release = append(release, fmt.Sprintf("signed by %s at %s%s", r.Principal, r.Time, saying(r.Reason)))
	}
	s.row("", "Release", append(release, b.Release)...)
	var alternatives []string
	for _, a := range b.Alternatives {
		alternatives = append(alternatives, a.Name+": "+a.Text)
	}
	s.row("", "Instead", alternatives...)
	for _, m := range b.Marks {
		s.row(yellow, "Warning", m.Name+". "+m.Text)
	}
	s.row(bold, "Question", b.Question)
	return s.String()
}

func saying(reason string) string {
	if reason == "" {
		return ""
	}
	return ", saying " + quote(reason)
}

func describeDecision(d api.Decision) string {
	text := d.Approver + ": " + d.Verdict
	if d.Ends() {
		text += ", until " + d.NotAfter.String()
	}
	text += " (" + d.ID.Short() + ")"
	if d.Standing.Actor != "" {
		text += ", standing"
	}
	text += saying(d.Reason)
	if d.Lapsed != nil {
		text += "; it does not count: " + d.Lapsed.Message
	}
	return text
}

func (b *Brief) writeArguments(s *sheet) {
	switch {
	case b.Pruned:
		s.line(bold, "Fields (the arguments were pruned):")
	case b.Withheld:
		s.line(bold, "Fields (the arguments are not yours to read):")
	default:
		s.line(bold, "Arguments, checked against what the actor signed:")
	}
	width := 0
	for _, a := range b.Arguments {
		width = max(width, min(utf8.RuneCountInString(a.Name), 24))
	}
	for _, a := range b.Arguments {
		if !a.Block {
			s.line("", fmt.Sprintf("  %-*s  %s", width, visible.Exact(a.Name), visible.Exact(a.Value)))
			continue
		}
		s.line("", fmt.Sprintf("  %-*s  (%s)", width, visible.Exact(a.Name), a.Extent()))
		for _, text := range a.Lines() {
			s.line("", "  | "+visible.Exact(text))
		}
	}
	if len(b.Arguments) == 0 {
		s.line("", "  none")
	}
	s.files("Diff of "+b.Stat(), b.Diff)
	s.files("History of "+b.HistoryStat(), b.History)
}

func (s *sheet) files(title string, files []File) {
	if len(files) > 0 {
		s.line("", "")
		s.line(bold, title+":")
	}
	for _, f := range files {
		for _, l := range f.Lines {
			s.line(lineColours[l.Kind], "  | "+l.Text)
		}
	}
}
