package service

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/oidc"
	"github.com/countersign/countersign/internal/transport/wire"
)

// Authority listens as the authority over a home's ledger.
func Authority(ctx context.Context, h *home.Home, log *slog.Logger) (*Server, error) {
	a, err := h.Embedded(ctx)
	if err != nil {
		return nil, err
	}
	tokens, err := oidc.NewVerifier(h.Dir, h.Config.Issuers, h.Now)
	if err != nil {
		return nil, err
	}
	s, err := listen(wire.Authority, h, log)
	if err != nil {
		return nil, err
	}
	s.door.audience = func() (string, error) { return wire.Audience(wire.Authority, ""), nil }
	s.door.identify = func(ctx context.Context, route *wire.Route, key, pin attest.ID) (*format.Certificate, error) {
		if route == wire.Caller { // which has no call behind it
			return a.As(key).Caller(ctx, pin)
		}
		return a.As(key).Recognize(ctx, pin)
	}
	renew := s.renewal()
	s.upkeep = func(ctx context.Context) error {
		renew(ctx)
		return a.Ready(ctx)
	}
	authorityRoutes(s, a)
	s.serveJobs(a, tokens)
	s.countCommits(a)
	s.watchDisk(a)
	s.serveOutsiders(a.Local())
	if err := s.serveApprovers(ctx, a); err != nil {
		s.listener.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) countCommits(a *authority.Authority) {
	s.metrics.NewCounterFunc(prometheus.CounterOpts{Name: "countersign_ledger_turns_total", Help: "Calls that held the ledger's lock."}, func() float64 {
		return float64(a.Turns())
	})
	s.metrics.NewCounterFunc(prometheus.CounterOpts{Name: "countersign_ledger_writes_total", Help: "Calls that wrote to the ledger."}, func() float64 {
		writes, _ := a.Commits()
		return float64(writes)
	})
	s.metrics.NewCounterFunc(prometheus.CounterOpts{Name: "countersign_ledger_commits_total", Help: "Durable commits that those calls shared."}, func() float64 {
		_, commits := a.Commits()
		return float64(commits)
	})
}

// watchDisk adds a gauge if the ledger's disk is in sight.
func (s *Server) watchDisk(a *authority.Authority) {
	if _, known := a.FreeBytes(); !known {
		return
	}
	s.metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "countersign_ledger_free_bytes", Help: "Room on the disk of an SQLite ledger."}, func() float64 {
		free, _ := a.FreeBytes()
		return float64(free)
	})
}

// renewal returns what renews certificates once a minute, if the home holds
// the root, and notes when they end.
func (s *Server) renewal() func(context.Context) {
	var next time.Time
	return func(ctx context.Context) {
		if s.Home.Now().Before(next) {
			return
		}
		next = s.Home.Now().Add(time.Minute)
		if err := s.Home.Renew(ctx); err != nil && attest.ReasonOf(err) != attest.Unavailable {
			s.Log.Warn("no certificate was renewed", "error", err)
		}
		s.noteExpiry(ctx)
	}
}

// noteExpiry sets, for each role, when its first holder runs out. The home
// that keeps the ledger speaks for everyone, and any other for its own keys.
func (s *Server) noteExpiry(ctx context.Context) {
	everyone := !s.Home.Joined()
	c, err := s.Home.Excerpt(ctx, api.Concern{All: everyone, Keys: s.Home.KeyIDs()})
	if err != nil {
		return // the gauges keep what was last known
	}
	until := map[format.Role]format.Time{}
	for _, held := range c.Relied() {
		if everyone || s.Home.WithID(held.Key.ID()) != nil {
			until[held.Role] = min(cmp.Or(until[held.Role], format.Never), held.NotAfter)
		}
	}
	for _, role := range format.Roles {
		if t, held := until[role]; held {
			s.metrics.expiry.WithLabelValues(string(role)).Set(float64(t))
		} else {
			s.metrics.expiry.DeleteLabelValues(string(role))
		}
	}
}

type session = authority.Session

// ask serves a route with a method of the caller's session, which checks the
// caller again inside its transaction.
func ask[In, Out any](s *Server, a *authority.Authority, route *wire.Route, method func(session, context.Context, *In) (Out, error)) {
	handle(s, route, func(ctx context.Context, caller *format.Certificate, in *In) (Out, error) {
		return method(a.As(caller.Key.ID()), ctx, in)
	})
}

// byAction, plain and silent fit a method's shape to [ask].

func byAction[Out any](method func(session, context.Context, attest.ID) (Out, error)) func(session, context.Context, *wire.Action) (Out, error) {
	return func(s session, ctx context.Context, in *wire.Action) (Out, error) { return method(s, ctx, in.Action) }
}

func plain[Out any](method func(session, context.Context) (Out, error)) func(session, context.Context, *wire.Empty) (Out, error) {
	return func(s session, ctx context.Context, _ *wire.Empty) (Out, error) { return method(s, ctx) }
}

func silent[In any](method func(session, context.Context, *In) error) func(session, context.Context, *In) (wire.Empty, error) {
	return func(s session, ctx context.Context, in *In) (wire.Empty, error) {
		return wire.Empty{}, method(s, ctx, in)
	}
}

func authorityRoutes(s *Server, a *authority.Authority) {
	handle(s, wire.Roots, func(ctx context.Context, _ *format.Certificate, _ *wire.Empty) (*attest.Set, error) {
		return a.Roots(ctx)
	})
	handle(s, wire.Caller, func(_ context.Context, c *format.Certificate, _ *wire.Empty) (wire.Holder, error) {
		return wire.Holder{Principal: c.Principal, Role: c.Role, Time: format.At(s.Home.Now())}, nil
	})
	ask(s, a, wire.Announce, silent(func(s session, ctx context.Context, in *wire.Address) error {
		if err := wire.CheckURL(in.URL); err != nil {
			return err
		}
		return s.Announce(ctx, in.URL)
	}))
	ask(s, a, wire.Locate, session.Locate)

	ask(s, a, wire.Journal, func(s session, ctx context.Context, in *wire.After) (*attest.Set, error) {
		return s.Journal(ctx, in.After)
	})
	ask(s, a, wire.Roster, func(s session, ctx context.Context, in *api.RosterRequest) (*api.Roster, error) {
		if in.Concern == nil {
			return s.Roster(ctx)
		}
		return s.Excerpt(ctx, in.Concern)
	})
	ask(s, a, wire.Vouch, func(s session, ctx context.Context, in *wire.Leaves) (*attest.Set, error) {
		return s.Vouch(ctx, in.Indexes)
	})
	ask(s, a, wire.Head, func(s session, ctx context.Context, in *wire.Leaves) (*attest.Set, error) {
		return s.Head(ctx, in.Indexes)
	})
	ask(s, a, wire.Restraints, plain(session.Restraints))
	ask(s, a, wire.Tile, session.Tile)
	ask(s, a, wire.Witnessing, session.Witnessing)
	ask(s, a, wire.Packet, byAction(session.Packet))
	ask(s, a, wire.Log, func(s session, ctx context.Context, in *wire.From) (*api.LogPage, error) { return s.Log(ctx, in.From) })
	ask(s, a, wire.Original, func(s session, ctx context.Context, in *wire.Digest) ([]byte, error) {
		return s.Original(ctx, in.Digest)
	})
	ask(s, a, wire.Lookup, func(s session, ctx context.Context, in *wire.Name) (*attest.Set, error) { return s.Lookup(ctx, in.ID) })
	ask(s, a, wire.Status, byAction(session.Status))
	ask(s, a, wire.Pending, session.PendingPage)
	ask(s, a, wire.Work, func(s session, ctx context.Context, in *wire.Name) (*api.Work, error) { return s.Work(ctx, in.ID) })
	ask(s, a, wire.Actions, session.Actions)
	ask(s, a, wire.Tally, session.Tally)
	ask(s, a, wire.Standing, plain(session.Standing))
	ask(s, a, wire.Works, session.Works)
	ask(s, a, wire.Impact, session.Impact)
	ask(s, a, wire.Attest, session.Attest)
	ask(s, a, wire.Submit, silent(session.Submit))

	ask(s, a, wire.Propose, session.Propose)
	ask(s, a, wire.Count, byAction(session.Count))
	ask(s, a, wire.Note, silent(session.Note))

	ask(s, a, wire.Grant, byAction(session.Grant))
	ask(s, a, wire.Claim, session.Claim)
	ask(s, a, wire.Setback, silent(func(s session, ctx context.Context, in *wire.Cause) error { return s.Setback(ctx, in.Action, in.Cause) }))
	ask(s, a, wire.Inquire, byAction(session.Inquire))
	ask(s, a, wire.Seal, silent(session.Seal))
	ask(s, a, wire.Unsettled, plain(session.Unsettled))

	ask(s, a, wire.Branches, plain(session.Branches))
	ask(s, a, wire.History, session.Reconcile)
}
