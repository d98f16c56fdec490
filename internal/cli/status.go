package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
)

// statusActions is how many actions of each kind status names.
const statusActions = 10

// A health is what needs someone's attention, as JSON output has it.
type health struct {
	api.Tally
	api.Restrained
	Unresolved   []actionView `json:"unresolved"`
	Stuck        []actionView `json:"stuck"`
	Certificates []ending     `json:"certificates"`
}

// An ending is a certificate that is near its end, or past it.
type ending struct {
	Principal string      `json:"principal"`
	Role      format.Role `json:"role"`
	Key       attest.ID   `json:"key"`
	NotAfter  format.Time `json:"notAfter"`
	Ended     bool        `json:"ended"`
}

func (a *app) statusCommand() *cobra.Command {
	var who *home.Who
	c := shell.Command("status", "Say what waits, and what needs someone's attention", "countersign status", 0, 0, func([]string) error {
		s, err := a.session(anyone(who))
		if err != nil {
			return err
		}
		h, err := a.health(s)
		if err != nil {
			return err
		}
		return a.Result(h, h.String())
	})
	c.Long = c.Short + `.

It lists writes whose outcome is open, actions that are stuck, suspensions,
limits near their end, gates with too few approvers, and certificates near their
end, as far as the caller may read. It exits with 0 whatever it finds.`
	who = whoFlags(c, "")
	return c
}

func (a *app) health(s *home.Session) (*health, error) {
	tally, err := s.Authority.Tally(a.ctx, new(api.Filter))
	if err != nil {
		return nil, err
	}
	restrained, err := s.Authority.Restraints(a.ctx)
	if err != nil {
		return nil, err
	}
	unresolved, _, err := a.search(s, api.Query{Filter: api.Filter{Conditions: []string{format.Unresolved, api.Claimed}}, Limit: statusActions})
	if err != nil {
		return nil, err
	}
	h := &health{Tally: *tally, Restrained: *restrained, Unresolved: viewsOf(unresolved)}
	if n := int(h.count(api.Stalled, api.Stranded)); n > 0 {
		stuck, _, err := a.search(s, api.Query{Pending: true, Filter: api.Filter{Conditions: []string{api.Stalled, api.Stranded}}, Limit: min(n, statusActions)})
		if err != nil {
			return nil, err
		}
		h.Stuck = viewsOf(stuck)
	}
	roster, err := s.Authority.Excerpt(a.ctx, &api.Concern{All: true})
	if err != nil {
		return nil, err
	}
	keys, err := ceremony.New(s.Home.Config.Root, roster)
	if err != nil {
		return nil, err
	}
	for _, c := range keys.Ending() {
		h.Certificates = append(h.Certificates, ending{c.Principal, c.Role, c.Key.ID(), c.NotAfter, c.NotAfter <= roster.Time})
	}
	return h, nil
}

func (h *health) count(conditions ...string) (n int64) {
	for _, c := range conditions {
		n += h.Conditions[c]
	}
	return n
}

func (h *health) String() string {
	var b strings.Builder
	section := func(title string, rows [][]string) {
		if len(rows) > 0 {
			fmt.Fprintf(&b, "\n%s\n%s", title, indent(table(rows), "  "))
		}
	}
	section("Outcome not known: `countersign recover` looks again", actionRows(h.Unresolved, h.count(format.Unresolved, api.Claimed), "log --state unresolved,claimed"))
	section("Stuck", actionRows(h.Stuck, h.count(api.Stalled, api.Stranded), "pending --state stalled,stranded"))
	section("Suspended: `countersign resume` lifts one", rowsOf(h.Suspensions, suspensionRow))
	section("Limits near their end", rowsOf(h.Near, func(a api.Allowance) []string { return []string{limitOwner(a), a.String()} }))
	section("Too few approvers: `countersign key certify` adds one", rowsOf(h.Unattainable, func(u api.Unattainable) []string {
		return []string{"binding " + u.Binding, "even if all who may decide for " + u.Owner + " approve, " + u.Lacks}
	}))
	section("Certificates near their end: `countersign key renew`, where the root is", rowsOf(h.Certificates, func(e ending) []string {
		if e.Ended {
			return []string{e.Principal, string(e.Role), "ended " + e.NotAfter.String()}
		}
		return []string{e.Principal, string(e.Role), "ends " + e.NotAfter.String()}
	}))
	return h.summary() + "\n" + cmp.Or(b.String(), "Nothing else needs attention.\n")
}

func (h *health) summary() string {
	text := fmt.Sprintf("%d waiting", h.count(api.Waiting))
	if h.Yours > 0 {
		text += fmt.Sprintf(" (%d for you)", h.Yours)
	}
	text += fmt.Sprintf(", %d ready to run, %d stuck, %d unresolved.", h.count(api.Ready), h.count(api.Stalled, api.Stranded), h.count(format.Unresolved, api.Claimed))
	if h.Partial {
		return "At least " + text
	}
	return text
}

// actionRows names some of so many actions, and the command that lists them all.
func actionRows(some []actionView, all int64, command string) [][]string {
	rows := rowsOf(some, func(v actionView) []string {
		return []string{v.Action.Short(), v.Tool, v.Actor, v.Updated.String(), v.Condition, cmp.Or(v.Message, v.Seen)}
	})
	if more := all - int64(len(some)); more > 0 {
		rows = append(rows, []string{fmt.Sprintf("and %d more: see `countersign %s`", more, command)})
	}
	return rows
}

func limitOwner(a api.Allowance) string {
	if a.Decision != "" {
		return "decision " + a.Decision.Short()
	}
	return "binding " + a.Name
}

func suspensionRow(s api.Suspension) []string {
	if len(s.Resumers) > 0 && s.Lacks != nil {
		return []string{s.String() + "; to resume, " + s.Lacks.Message}
	}
	return []string{s.String()}
}

func rowsOf[T any](items []T, row func(T) []string) (rows [][]string) {
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return rows
}
