package cli

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/brief"
)

// filterFlags adds the flags that pick actions. Times are read once the command runs, and has a clock.
func (a *app) filterFlags(c *cobra.Command, to *api.Filter) {
	f := c.Flags()
	var since, until string
	c.PreRunE = func(*cobra.Command, []string) (err error) {
		if to.Since, err = parseMoment("since", since, a.Now()); err != nil {
			return err
		}
		if to.Until, err = parseMoment("until", until, a.Now()); err != nil {
			return err
		}
		if to.Until != 0 && to.Until <= to.Since {
			return errors.New("--until must be after --since")
		}
		return nil
	}
	f.StringVar(&since, "since", "", "only from this `time` on: 2027-03-01T09:00:00Z, a date in UTC, today, yesterday, or how long ago, such as 8h or 7d")
	f.StringVar(&until, "until", "", "only before this `time`")
	f.StringVar(&to.Actor, "actor", "", "only those of the actor of this `name`")
	f.StringVar(&to.Approver, "approver", "", "only those that the approver of this `name` decided on")
	f.StringVar(&to.Awaits, "awaits", "", "only those that wait for the approver of this `name`")
	f.StringVar(&to.Tool, "tool", "", "only those of the tool of this `name`")
	f.StringVar(&to.Work, "work", "", "only those of the work item of this `id`")
	f.Var(fieldFlag{&to.Fields}, "field", "only those with this field; give it again for more")
	f.StringSliceVar(&to.Conditions, "state", nil, "only those in one of these `states`: "+strings.Join(api.Conditions, ", "))
	f.StringVar(&to.Text, "search", "", "only those with each of these `words` in their id, names, fields or reasons")
}

// parseMoment reads a time that is given outright, or as how long ago it was. It is 0 for "".
func parseMoment(flag, text string, now time.Time) (format.Time, error) {
	if text == "" {
		return 0, nil
	}
	const day = 24 * time.Hour
	named := map[string]time.Time{"today": now.Truncate(day), "yesterday": now.Truncate(day).Add(-day)}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			named[text] = t
		}
	}
	if days, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			named[text] = now.Add(-time.Duration(n) * day)
		}
	}
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		named[text] = now.Add(-ago)
	}
	if t := named[text]; t.Unix() > 0 && t.UTC().Year() <= 9999 {
		return format.At(t), nil
	}
	return 0, fmt.Errorf("--%s takes a time after 1970 such as 2027-03-01T09:00:00Z, a date in UTC, today, yesterday, or how long ago, such as 8h or 7d", flag)
}

// A fieldFlag collects fields and the values that they must have.
type fieldFlag struct{ to *map[string]string }

func (fieldFlag) Type() string   { return "NAME=VALUE" }
func (fieldFlag) String() string { return "" }

func (f fieldFlag) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" || !utf8.ValidString(text) {
		return errors.New("want NAME=VALUE")
	}
	if _, given := (*f.to)[name]; given {
		return errors.New("a field has one value, and this one is given twice")
	}
	if *f.to == nil {
		*f.to = map[string]string{}
	}
	(*f.to)[name] = value
	return nil
}

// search returns the actions that a query picks, checked, and where the list goes on.
func (a *app) search(s *home.Session, q api.Query) (_ []*client.Review, next string, _ error) {
	found, err := api.Search(a.ctx, s.Authority, q, 0)
	if err != nil {
		return nil, "", err
	}
	reviews, err := s.Reviews(a.ctx, found.Actions)
	return reviews, found.Next, err
}

func (a *app) pendingCommand() *cobra.Command {
	var who *home.Who
	q := api.Query{Pending: true}
	const example = "countersign pending --as alice\ncountersign pending --tool payments.refund --field customer=cus_7"
	c := shell.Command("pending", "List the actions that wait, or are ready to run", example, 0, 0, func([]string) error {
		for _, state := range q.Conditions {
			if slices.Contains(api.Conditions, state) && !slices.Contains(api.PendingConditions, state) {
				return fmt.Errorf("an action that is %s is not pending: see `countersign log --state %[1]s`", state)
			}
		}
		s, err := a.session(anyone(who))
		if err != nil {
			return err
		}
		reviews, _, err := a.search(s, q)
		if err != nil {
			return err
		}
		if len(reviews) == 0 {
			a.Say("Nothing is pending that you may read%s.", unlessFiltered(q.Filter))
		}
		return a.Result(viewsOf(reviews), pendingTable(reviews))
	})
	who = whoFlags(c, "")
	a.filterFlags(c, &q.Filter)
	return c
}

func unlessFiltered(f api.Filter) string {
	if reflect.ValueOf(f).IsZero() {
		return ""
	}
	return " and that the filters pick"
}

func viewsOf(reviews []*client.Review) (views []actionView) {
	for _, r := range reviews {
		views = append(views, viewOf(r))
	}
	return views
}

func pendingTable(reviews []*client.Review) string {
	if len(reviews) == 0 {
		return ""
	}
	rows := [][]string{{"ID", "TOOL", "ACTOR", "PROPOSED", "FIELDS", "STATE"}}
	for _, r := range reviews {
		v := viewOf(r)
		state := cmp.Or(v.Message, v.Condition)
		if v.Condition == api.Stalled || v.Condition == api.Stranded {
			state = v.Condition + ": " + state
		}
		rows = append(rows, []string{v.Action.Short(), v.Tool, v.Actor, v.Time.String(), brief.Fields(r), state + v.marks()})
	}
	return table(rows)
}

func (a *app) logCommand() *cobra.Command {
	var who *home.Who
	var under string
	var q api.Query
	const example = `countersign log --since yesterday --until today
countersign log --approver alice --state confirmed,failed
countersign log --field order=ord_1042 --json`
	c := shell.Command("log", "List what was proposed and what came of it, newest first", example, 0, 0, func([]string) error {
		if q.Limit < 1 {
			return errors.New("--limit must be at least 1")
		}
		s, err := a.session(anyone(who))
		if err != nil {
			return err
		}
		if under != "" {
			decision, err := s.Resolve(a.ctx, under, format.KindDecision)
			if err != nil {
				return err
			}
			q.Under = decision.ID()
		}
		return a.log(s, q)
	})
	c.Long = c.Short + `.

An action's time is when it was run, refused or revoked, or else when it was
proposed. The list is the authority's word: "export" and "audit" prove it.`
	who = whoFlags(c, "")
	a.filterFlags(c, &q.Filter)
	c.Flags().StringVar(&under, "under", "", "only those that ran under the decision of this `id`, such as a standing one")
	c.Flags().IntVarP(&q.Limit, "limit", "n", 50, "list at most this `number`")
	c.Flags().StringVar(&q.After, "after", "", "go on from the `place` at which the last page ended")
	return c
}

func (a *app) log(s *home.Session, q api.Query) error {
	reviews, next, err := a.search(s, q)
	if err != nil {
		return err
	}
	rows := [][]string{{"TIME", "ID", "TOOL", "ACTOR", "STATE", "DECIDED", "FIELDS"}}
	for _, r := range reviews {
		v := viewOf(r)
		rows = append(rows, []string{v.Updated.String(), v.Action.Short(), v.Tool, v.Actor, v.Condition + v.marks(), deciders(r.Status), brief.Fields(r)})
	}
	if len(reviews) == 0 {
		a.Say("There is no action that you may read%s.", unlessFiltered(q.Filter))
		rows = nil
	}
	if err := a.Result(struct {
		Actions []actionView `json:"actions"`
		Next    string       `json:"next,omitempty"`
	}{viewsOf(reviews), next}, table(rows)); err != nil {
		return err
	}
	if next != "" {
		a.Say("For older ones, add --after %s", next)
	}
	return nil
}

// deciders names who has had a say on an action, with any verdict but a plain approval.
func deciders(s *api.Status) string {
	var names []string
	for _, d := range slices.Concat(s.Decisions, s.Uncited) {
		switch {
		case d.Replaced || d.Standing.Actor != "" && d.Lapsed != nil:
		case d.Standing.Actor != "":
			names = append(names, d.Approver+" (standing)")
		case d.Verdict != format.Admit:
			names = append(names, d.Approver+" ("+d.Verdict+")")
		default:
			names = append(names, d.Approver)
		}
	}
	return cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "), "-")
}

func (a *app) workListCommand() *cobra.Command {
	var who *home.Who
	c := shell.Command("list", "List the work items, with the stage that each is in", "countersign work list", 0, 0, func([]string) error {
		s, err := a.session(anyone(who))
		if err != nil {
			return err
		}
		var views []map[string]any
		rows := [][]string{{"WORK", "SHAPE", "STAGE", "STATE"}}
		for p := new(api.Page); ; {
			page, err := s.Authority.Works(a.ctx, p)
			if err != nil {
				return err
			}
			for _, w := range page.Items {
				state := "open"
				if w.Stopped != "" {
					state = "stopped: " + w.Stopped
				} else if len(w.Narrowings) > 0 {
					state = "open, narrowed"
				}
				rows = append(rows, []string{w.ID, w.Shape, w.Stage, state})
				views = append(views, map[string]any{"work": w.ID, "shape": w.Shape, "stage": w.Stage, "open": w.Stopped == "", "stopped": w.Stopped})
			}
			if page.Next <= p.After {
				return a.Result(views, table(rows))
			}
			p.After = page.Next
		}
	})
	who = whoFlags(c, "")
	return c
}
