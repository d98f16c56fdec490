package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/brief"
)

// review returns the action that the path names, with the binding to show it under.
func (q *request) review() (*client.Review, *signed.Binding, error) {
	e, err := q.client.Resolve(q.ctx, q.r.PathValue("id"), format.KindAction)
	if err != nil {
		return nil, nil, err
	}
	r, err := q.client.Review(q.ctx, e.ID())
	if err != nil {
		return nil, nil, err
	}
	name := q.r.FormValue("binding")
	if b, err := r.Binding(name); err == nil {
		return r, b, nil
	}
	b, err := r.Shown(name)
	return r, b, err
}

// An action is a brief as the pages show it, with every decision that was made on it, newest first.
type action struct{ *brief.Brief }

func describe(r *client.Review, binding *signed.Binding) *action {
	b := brief.Of(r, binding)
	b.Decisions = slices.Concat(r.Status.Decisions, r.Status.Uncited)
	slices.SortStableFunc(b.Decisions, func(x, y api.Decision) int { return cmp.Compare(y.Time, x.Time) })
	return &action{b}
}

// Mood returns the class that colours the action. A write that landed after
// its release is confirmed, and is bad news all the same.
func (a *action) Mood() string {
	if a.Voided || a.Landed {
		return "bad"
	}
	return tone(a.State)
}

// Deciders are the decisions that a row names: those that count, or did until the action ended.
func (a *action) Deciders() []api.Decision {
	return slices.DeleteFunc(slices.Clone(a.Decisions), func(d api.Decision) bool {
		return d.Replaced || d.Lapsed != nil && (a.Open || d.Standing.Actor != "")
	})
}

type actionPage struct {
	*action
	Binding   string
	Others    []string // the other bindings that cover it
	Seen      attest.ID
	Omitted   int  // lines
	Whole     bool // all of it was asked for
	WholeLink string
	MayDecide bool
	Approved  bool // by the reader, as their last word
	Escalates bool
	Lives     []time.Duration
	Life      time.Duration
	Sealed    bool

	Mine         *api.Decision // the reader's last word on it
	StandingLink string        // to approve calls like it
}

func (q *request) actionPage() error {
	r, binding, err := q.review()
	if err != nil {
		return err
	}
	p := &actionPage{action: describe(r, binding), Sealed: r.Status.Dispatch != ""}
	mine := func(d api.Decision) bool {
		return d.Approver == q.me.Principal && d.Standing.Actor == "" && d.Lapsed == nil
	}
	if i := slices.IndexFunc(p.Decisions, mine); i >= 0 {
		p.Mine = &p.Decisions[i]
	}
	query, room := q.r.URL.Query(), linesAtFirst
	p.Whole = query.Has("whole")
	if p.Whole {
		room = linesAtMost
	}
	query.Set("whole", "1")
	p.Omitted, p.WholeLink = shorten(p.Brief, room), "?"+query.Encode()
	if q.r.Header.Get("Countersign-Live") != "" {
		shorten(p.Brief, 0) // the arguments never change
	}
	if binding != nil && p.Open {
		q.offer(p, r, binding)
	}
	return q.render(http.StatusOK, "action", p.Title, p)
}

// offer fills in what the reader can do.
func (q *request) offer(p *actionPage, r *client.Review, binding *signed.Binding) {
	b := binding.Body
	p.Binding, p.Seen, p.Escalates = b.Name, seen(r, binding), b.Gate.Escalation != ""
	for _, other := range r.Bindings {
		if other != binding {
			p.Others = append(p.Others, other.Body.Name)
		}
	}
	// Only a break-glass binding is left, and that must be asked for.
	if _, err := r.Binding(q.r.FormValue("binding")); err != nil {
		p.Others = append(p.Others, b.Name)
		return
	}
	p.MayDecide = !p.Withheld
	p.Approved = slices.ContainsFunc(p.Decisions, func(d api.Decision) bool {
		return d.Approver == q.me.Principal && d.Binding == binding.ID() && d.Verdict == format.Admit && d.Lapsed == nil
	})
	p.Lives, p.Life = lives(b)
	if a := r.Action.Body; b.Gate.Standing {
		p.StandingLink = Prefix + "standing/new?" + url.Values{"work": {a.Work}, "actor": {p.Actor}, "offer": {offer{b.Name, a.Tool}.String()}}.Encode()
	}
}

// These keep a huge change from stalling a phone. The page then says
// how much is left out, and offers no approval until it is shown whole.
const (
	linesAtFirst = 4_000
	linesAtMost  = 100_000
)

// shorten keeps about so many lines of a brief, and returns how many it dropped.
func shorten(b *brief.Brief, room int) (omitted int) {
	keep := func(lines int) bool {
		if lines > room {
			omitted += lines
			return false
		}
		room -= lines
		return true
	}
	b.Arguments = slices.DeleteFunc(b.Arguments, func(a brief.Argument) bool { return !keep(1 + strings.Count(a.Value, "\n")) })
	for _, files := range [][]brief.File{b.Diff, b.History} {
		for i, f := range files {
			if !keep(len(f.Lines)) {
				files[i].Lines = nil
			}
		}
	}
	return omitted
}

// seen stands for all that a decision names and that can change while a page is open.
func seen(r *client.Review, binding *signed.Binding) attest.ID {
	var over []attest.ID
	for _, a := range r.Status.Allowances {
		if a.Over && a.Binding == binding.ID() {
			over = append(over, a.Limit.ID())
		}
	}
	return format.Sum(fmt.Appendf(nil, "%s %s %q %q %q", binding.ID(), r.Status.Visit, r.Status.Evidence, r.Status.Objections, over))
}

// decisionOptions drafts the decision that the passkey is to sign.
func (q *request) decisionOptions() error {
	r, _, err := q.review()
	if err != nil {
		return err
	}
	form := q.r.PostForm
	binding, err := r.Binding(form.Get("binding"))
	if err != nil {
		return err
	}
	if form.Get("seen") != string(seen(r, binding)) {
		return attest.Conflict.Errorf("the policy, the evidence, a total or an objection has changed since you opened this page: load it again, and read it before you decide")
	}
	life, err := readLife(form)
	if err != nil {
		return err
	}
	terms := client.Terms{Verdict: form.Get("verdict"), Reason: q.reason(), Life: life}
	if terms.Verdict != format.Admit {
		terms.Life = 0
	}
	decision, err := r.Decision(binding, q.me, terms, q.Now())
	if err != nil {
		return err
	}
	return q.askDecision(decision)
}

func (q *request) decide() error {
	if _, err := q.takeDecision(); err != nil {
		return err
	}
	return q.done("")
}

func (q *request) packet() error {
	e, err := q.client.Resolve(q.ctx, q.r.PathValue("id"), format.KindAction)
	if err != nil {
		return err
	}
	packet, err := q.session.Packet(q.r.Context(), e.ID()) // a large one may take longer than a page
	if err != nil {
		return err
	}
	q.w.Header().Set("Content-Disposition", `attachment; filename="`+e.ID().Short()+`.intoto.jsonl"`)
	q.send(http.StatusOK, "application/jsonl", packet.Bytes())
	return nil
}
