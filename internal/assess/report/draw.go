package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

// width is that of every picture, in its own units.
const width = 840

// A chain is the root above the statements that it vouches for.
type chain struct {
	Root  link
	Links []link
}

// A link is one kind of statement, who signed it, and the worst of its checks.
type link struct {
	Title, Who string
	Check      line
}

func drawChain(root attest.ID, check line, links []link) chain {
	for i := range links {
		l := &links[i]
		if l.Check.Status == verify.Blocked {
			l.Who = "not known"
		} else if l.Who == "" && l.Check.Status == verify.Passed {
			l.Check.Status = verify.NotRun
		}
		l.Who = cmp.Or(l.Who, "none")
	}
	return chain{link{"Root, certificates and revocations", string(root), check}, links}
}

// worstOf returns the worst of the checks with these names.
func worstOf(checks []line, names []string) line {
	for _, status := range []verify.Status{verify.Failed, verify.Blocked, verify.Passed} {
		if i := slices.IndexFunc(checks, func(c line) bool { return c.Status == status && slices.Contains(names, c.Name) }); i >= 0 {
			return checks[i]
		}
	}
	return line{Check: verify.Check{Status: verify.NotRun}}
}

// A bar is a rectangle of a chart.
type bar struct {
	Name       string
	Count      int64
	X, Y, W, H float64
}

// Outcomes returns the actions by kind, as the pieces of one bar.
func (a *Audit) Outcomes() (pieces []bar) {
	counts := make([]int64, len(kinds))
	for _, m := range a.marks {
		counts[m.kind]++
	}
	var x float64
	for kind, n := range counts {
		if n > 0 {
			pieces = append(pieces, bar{Name: kinds[kind], Count: n, X: x, W: width * float64(n) / float64(len(a.marks))})
			x += pieces[len(pieces)-1].W
		}
	}
	return pieces
}

// A timeline is actions over time, with changes and exceptions beneath.
type timeline struct {
	Unit                string // that one column stands for
	Most                int64  // actions in one column
	Bars                []bar
	Ticks               []tick
	Changes, Exceptions []float64
}

type tick struct {
	X     float64
	Label string
}

// The plot's place in the timeline's picture.
const (
	plotLeft, plotWidth  = 80.0, 730.0
	plotBase, plotHeight = 140.0, 124.0
	mostColumns          = 64
)

type unit struct {
	name   string
	span   time.Duration
	layout string
}

var units = []unit{
	{"second", time.Second, time.TimeOnly},
	{"10 seconds", 10 * time.Second, time.TimeOnly},
	{"minute", time.Minute, "15:04"},
	{"10 minutes", 10 * time.Minute, "15:04"},
	{"hour", time.Hour, "2 Jan 15:04"},
	{"6 hours", 6 * time.Hour, "2 Jan 15:04"},
	{"day", 24 * time.Hour, "2 Jan"},
	{"2 days", 48 * time.Hour, "2 Jan"},
	{"week", 7 * 24 * time.Hour, "2 Jan 2006"},
	{"30 days", 30 * 24 * time.Hour, "Jan 2006"},
	{"year", 365 * 24 * time.Hour, "2006"},
}

// Timeline lays the period out in columns of one unit of time.
func (a *Audit) Timeline() timeline {
	fit := slices.IndexFunc(units, func(u unit) bool { return a.To.Sub(a.From) < mostColumns*u.span })
	if fit < 0 {
		fit = len(units) - 1
	}
	u := units[fit]
	span := format.Time(format.Seconds(u.span))
	start := format.At(a.From) / span * span
	columns := make([][]int64, max((format.At(a.To)-start)/span+1, 12))
	column := func(t format.Time) int { return min(max(int((t-start)/span), 0), len(columns)-1) }
	step := plotWidth / float64(len(columns))
	middle := func(t time.Time) float64 { return plotLeft + step*(float64(column(format.At(t)))+0.5) }

	t := timeline{Unit: u.name, Most: 1}
	for i := range columns {
		columns[i] = make([]int64, len(kinds))
		if i%((len(columns)+5)/6) == 0 {
			t.Ticks = append(t.Ticks, tick{plotLeft + step*float64(i), (start + span*format.Time(i)).Std().Format(u.layout)})
		}
	}
	totals := make([]int64, len(columns))
	for _, m := range a.marks {
		i := column(m.time)
		columns[i][m.kind]++
		totals[i]++
		t.Most = max(t.Most, totals[i])
	}
	for i, counts := range columns {
		y := plotBase
		for kind, n := range counts {
			if n > 0 {
				height := max(plotHeight*float64(n)/float64(t.Most), 1.5) // one among thousands still shows
				y -= height
				t.Bars = append(t.Bars, bar{kinds[kind], n, plotLeft + step*(float64(i)+0.1), y, step * 0.8, height})
			}
		}
	}
	for _, c := range a.Changes {
		t.Changes = append(t.Changes, middle(c.Time))
	}
	for _, e := range a.Exceptions {
		if !e.Time.IsZero() {
			t.Exceptions = append(t.Exceptions, middle(e.Time))
		}
	}
	slices.Sort(t.Exceptions)
	t.Changes, t.Exceptions = slices.Compact(t.Changes), slices.Compact(t.Exceptions)
	return t
}

// share returns the length of a ratio's bar, out of 100.
func share(r verify.Ratio) float64 {
	if r.Value == nil || *r.Value == 0 {
		return 0
	}
	return min(max(100**r.Value, 1), 100)
}
