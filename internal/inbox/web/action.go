package web

import (
	"cmp"
	"fmt"
	"net/http"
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

type actionPage struct {
	*brief.Brief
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
}

func (q *request) actionPage() error {
	r, binding, err := q.review()
	if err != nil {
		return err
	}
	p := &actionPage{Brief: brief.Of(r, binding), Sealed: r.Status.Dispatch != ""}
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
	if i := slices.IndexFunc(p.Decisions, func(d api.Decision) bool { return d.Approver == q.me.Principal && d.Binding == binding.ID() }); i >= 0 {
		p.Approved = p.Decisions[i].Verdict == format.Admit && p.Decisions[i].Lapsed == nil
	}
	limit := cmp.Or(time.Duration(b.MaxDuration)*time.Second, 7*24*time.Hour)
	p.Life = min(client.DefaultLife, limit)
	p.Lives = append(slices.DeleteFunc([]time.Duration{15 * time.Minute, time.Hour, 8 * time.Hour, client.DefaultLife}, func(d time.Duration) bool { return d >= limit }), limit)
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
	return format.Sum(fmt.Appendf(nil, "%s %s %q %q", binding.ID(), r.Status.Visit, r.Status.Evidence, r.Status.Objections))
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
		return attest.Conflict.Errorf("the policy, the evidence or an objection has changed since you opened this page: load it again, and read it before you decide")
	}
	life, err := time.ParseDuration(form.Get("life"))
	if err != nil {
		return attest.BadInput.Errorf("say how long the decision lasts")
	}
	terms := client.Terms{Verdict: form.Get("verdict"), Reason: strings.TrimSpace(form.Get("reason")), Life: life}
	if terms.Verdict != format.Admit {
		terms.Life = 0
	}
	decision, err := r.Decision(binding, q.me, terms, q.Now())
	if err != nil {
		return err
	}
	draft, err := client.Detach(decision)
	if err != nil {
		return err
	}
	return q.ask(draft.Message(), q.me.Key.Credential)
}

// decide hands in what the passkey signed. The authority judges it as it would
// a decision from anywhere else.
func (q *request) decide() error {
	draft, err := client.ParseDetached(q.bytes("message"))
	if err != nil {
		return attest.BadInput.Errorf("what was signed cannot be read: %v", err)
	}
	signature, err := q.assertion()
	if err != nil {
		return err
	}
	e, err := draft.Attach(q.me, signature)
	if err != nil {
		return err
	}
	if err := q.session.Submit(q.ctx, attest.NewSet(e)); err != nil {
		return err
	}
	return q.done("")
}

func (q *request) packet() error {
	e, err := q.client.Resolve(q.ctx, q.r.PathValue("id"), format.KindAction)
	if err != nil {
		return err
	}
	packet, err := q.session.Packet(q.ctx, e.ID())
	if err != nil {
		return err
	}
	q.w.Header().Set("Content-Disposition", `attachment; filename="`+e.ID().Short()+`.intoto.jsonl"`)
	q.send(http.StatusOK, "application/jsonl", packet.Bytes())
	return nil
}
