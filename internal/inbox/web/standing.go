package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// A standing is a standing decision, as its pages show it.
type standing struct{ api.Decision }

// Title says whose calls of what it admits.
func (s standing) Title() string {
	return cmp.Or(s.Standing.Tool, "Every tool") + " by " + s.Standing.Actor
}

// Rules words the fields that it holds calls to.
func (s standing) Rules() []string { return match.Describe(s.Standing.Match) }

func (q *request) standingListPage() error {
	decisions, err := q.session.Standing(q.ctx)
	if err != nil {
		return err
	}
	var current, past []standing
	for _, d := range decisions {
		if d.Lapsed == nil {
			current = append(current, standing{d})
		} else {
			past = append(past, standing{d})
		}
	}
	pages := new(listing)
	shown := cut(q, pages, append(current, past...))
	return q.render(http.StatusOK, "standing-list", "Standing approvals", struct {
		Shown []standing
		Pages *listing
	}{shown, pages})
}

// standingID returns the standing decision that the path names.
func (q *request) standingID() (attest.ID, error) {
	e, err := q.client.Resolve(q.ctx, q.r.PathValue("id"), format.KindDecision)
	if err != nil {
		return "", err
	}
	if d, ok := format.PredicateOf(e).(*format.Decision); !ok || !d.IsStanding() {
		return "", attest.NotFound.Errorf("that is no standing approval")
	}
	return e.ID(), nil
}

func (q *request) standingPage() error {
	var p struct {
		ID       attest.ID
		Decision *standing // nil once it is too old to be listed
		Admitted *listing
	}
	var err error
	if p.ID, err = q.standingID(); err != nil {
		return err
	}
	decisions, err := q.session.Standing(q.ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(decisions, func(d api.Decision) bool { return d.ID == p.ID }); i >= 0 {
		p.Decision = &standing{decisions[i]}
	}
	if p.Admitted, err = q.find(api.Query{Filter: api.Filter{Under: p.ID}}); err != nil {
		return err
	}
	return q.render(http.StatusOK, "standing", "Standing approval", p)
}

// endOptions drafts the revocation with which a standing decision's signer ends it.
func (q *request) endOptions() error {
	id, err := q.standingID()
	if err != nil {
		return err
	}
	view, err := q.directory.Sync(q.ctx)
	if err != nil {
		return err
	}
	return q.askChange(&format.Change{Op: format.OpRevoke, Target: id, Reason: "withdrawn", Epoch: view.Epoch(), Nonce: format.Nonce()})
}
