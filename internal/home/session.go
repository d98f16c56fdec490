package home

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/mux"
)

// callsDir is where a home remembers which action each of an agent's calls became.
const callsDir = "calls"

// A Session is a home, as the holder of one key uses it.
type Session struct {
	*client.Client
	Home *Home
	Key  *signed.Key // nil if it signs nothing
}

// Session returns that of the key that who picks, or with nil that of whoever has the home.
func (h *Home) Session(ctx context.Context, who *Who) (_ *Session, err error) {
	s := &Session{Home: h}
	if who != nil {
		if s.Key, err = h.Identity(ctx, *who); err != nil {
			return nil, err
		}
	}
	s.Client, err = h.Client(ctx, s.signer())
	return s, err
}

func (s *Session) signer() attest.Signer {
	if s.Key == nil {
		return nil
	}
	return s.Key
}

// Gateway returns a gateway that is called with the session's key, if it has one.
func (s *Session) Gateway(ctx context.Context, principal string) (api.Gateway, error) {
	return s.Home.Gateway(ctx, s.signer(), principal)
}

// Agent returns the session's actor at a work item, unless [Home.CheckForAgent] refuses.
func (s *Session) Agent(ctx context.Context, work string) (*agent.Agent, error) {
	if err := s.Home.CheckForAgent(ctx); err != nil {
		return nil, err
	}
	return &agent.Agent{Client: s.Client, Key: s.Key, Work: work, Dir: s.Home.Path(callsDir), Window: agent.DefaultWindow, Connect: s.Gateway}, nil
}

// Plan implements [client.Planner], with the gateway that the binding names.
func (s *Session) Plan(ctx context.Context, r *api.PlanRequest) ([]byte, error) {
	view, err := s.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	var principal string
	for _, b := range view.InForce() {
		if b.ID() == r.Binding {
			principal = b.Body.Tools[r.Tool].Gateway
		}
	}
	g, err := s.Gateway(ctx, principal)
	if err != nil {
		return nil, err
	}
	return g.Plan(ctx, r)
}

// Spell returns a tool's arguments, spelled as the policy does. That happens
// here because a relative path means something only in the caller's folder.
func (s *Session) Spell(ctx context.Context, tool string, arguments []byte) ([]byte, error) {
	arguments, err := format.CanonicalArguments(arguments)
	if err != nil {
		return nil, err
	}
	var members map[string]jsontext.Value
	if err := json.Unmarshal(arguments, &members); err != nil {
		return nil, err
	}
	view, err := s.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range view.InForce() {
		for name, spell := range mux.Kinds().Named(b.Body.Tools[tool].Target.Kind).Spellings {
			var value string
			if json.Unmarshal(members[name], &value) != nil {
				continue
			}
			if value, err = spell(value); err != nil {
				return nil, err
			}
			if members[name], err = json.Marshal(value); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(members)
}

// Look has an action's gateway settle its claim. It returns no report if the
// claim is settled already, or if its write is still being made.
func (s *Session) Look(ctx context.Context, review *client.Review) (*gateway.Report, error) {
	g, err := s.Gateway(ctx, review.Tool().Gateway)
	if err != nil {
		return nil, err
	}
	reports, err := g.Recover(ctx, review.Action.ID())
	if len(reports) == 0 {
		return nil, err
	}
	return reports[0], err
}
