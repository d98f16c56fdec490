package authority

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/notes"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// A Witness is an outsider who cosigns a log, as long as that only grows.
type Witness interface {
	Name() string
	// Cosign shows it a checkpoint as a signed note. The function prove shows that
	// this extends the log at an earlier size.
	Cosign(ctx context.Context, log format.Checkpoint, note []byte, prove func(earlier int64) (tlog.TreeProof, error)) (format.Cosignature, error)
}

// A round is one asking of the witnesses. Replicas share the last one as a memo.
type round struct {
	api.Witnessing
	Journal format.Tip       `json:"journal"`
	Line    *format.Cosigned `json:"line,omitempty"`
}

const (
	roundMemo = "witnesses/last"
	// A log that has not grown is shown again after a while, since a cosignature
	// grows stale, and sooner if some witness did not sign.
	askAgain   = time.Hour
	retryAfter = 5 * time.Second
	// witnessPatience is how long a round waits for its slowest witness.
	witnessPatience = 5 * time.Second
)

func (t *tx) lastRound() (r round) {
	t.Memo(roundMemo, &r)
	return r
}

// serves reports whether a round's cosignatures can go with a head that is signed now.
func (t *tx) serves(r round) bool {
	return r.Line != nil && len(r.Line.Cosignatures) > 0 && r.Journal == t.Trust.Tip() && t.Now() < r.At.Add(format.HeadLife/2)
}

// settled reports whether asking again now would bring nothing new.
func (t *tx) settled(r round, witnesses []Witness) bool {
	pause := askAgain
	if slices.ContainsFunc(r.Witnesses, func(w api.WitnessState) bool { return w.Error != "" }) {
		pause = retryAfter
	}
	same := slices.EqualFunc(r.Witnesses, witnesses, func(s api.WitnessState, w Witness) bool { return s.Name == w.Name() })
	return same && r.Size == t.Size() && r.At <= t.Now() && t.Now() < r.At.Add(pause)
}

// logKey returns the key that the root has certified for the log's present origin.
func (t *tx) logKey() (*signed.Key, notes.Key, error) {
	origin := format.WitnessedOrigin(t.Root.Origin, t.Epoch())
	key, err := t.key(format.RoleLog, func(c *signed.Certificate) bool {
		public, ok := notes.KeyOf(c.Certificate)
		return ok && public.Name == origin
	})
	if err != nil {
		return nil, notes.Key{}, attest.NotPublished.Errorf("the authority has no key for the log %s, so no witness can be asked: run `countersign journal key` in its home", origin)
	}
	public, _ := notes.KeyOf(key.Certificate.Certificate)
	return key, public, nil
}

// Witnessing implements [api.Authority].
func (s Session) Witnessing(ctx context.Context, ask *api.WitnessRequest) (*api.Witnessing, error) {
	if len(s.config.Witnesses) == 0 {
		return new(api.Witnessing), s.forAssessors().lightly().do(ctx, func(*tx) error { return nil })
	}
	if ask.Now {
		select {
		case s.asking <- struct{}{}:
			defer func() { <-s.asking }()
		case <-ctx.Done():
			return nil, attest.Unavailable.Errorf("the witnesses are still being asked")
		}
	}
	var settled bool
	last, err := read(ctx, s.forAssessors(), func(t *tx) (round, error) {
		r := t.lastRound()
		settled, r.Behind = t.settled(r, s.config.Witnesses), t.Size()-r.Size
		_, _, err := t.logKey()
		return r, err
	})
	if err != nil || settled || !ask.Now {
		last.Configured = len(s.config.Witnesses)
		return &last.Witnessing, err
	}
	return s.Local().askWitnesses(ctx)
}

// askWitnesses holds the ledger's lock for two short writes, and never while it waits for a witness.
func (s Session) askWitnesses(ctx context.Context) (*api.Witnessing, error) {
	var r round
	var log format.Checkpoint
	var key *signed.Key
	var public notes.Key
	// Nothing is signed until the leaf is committed, or a lost commit would look like a fork.
	err := s.lightly().do(ctx, func(t *tx) (err error) {
		if key, public, err = t.logKey(); err != nil {
			return err
		}
		if err := t.commitToJournal(); err != nil {
			return err
		}
		log = t.checkpoint(t.Size())
		r.Size, r.At, r.Journal = t.Size(), t.Now(), t.Trust.Tip()
		r.Line = &format.Cosigned{Hashes: t.ProveLeaf(r.Size-1, r.Size).Hashes, Signer: key.ID(), Time: t.LastTime(), Type: format.KindCosigned.Type()}
		return nil
	})
	if err != nil {
		return nil, err
	}
	log.Origin, r.Configured = public.Name, len(s.config.Witnesses)
	if r.Line.Signature, err = key.Sign([]byte(log.String())); err != nil {
		return nil, err
	}
	s.collect(ctx, &r, log, notes.Note(log, public, r.Line))
	return &r.Witnessing, s.do(ctx, func(t *tx) error {
		t.keepRound(r)
		return nil
	})
}

// collect asks every witness at once.
func (s Session) collect(ctx context.Context, r *round, log format.Checkpoint, note []byte) {
	ctx, cancel := context.WithTimeout(ctx, witnessPatience)
	defer cancel()
	prove := func(earlier int64) (tlog.TreeProof, error) {
		return read(ctx, s, func(t *tx) (tlog.TreeProof, error) { return t.ProveTree(earlier, log.Size), nil })
	}
	signatures := make([]format.Cosignature, len(s.config.Witnesses))
	r.Witnesses = make([]api.WitnessState, len(signatures))
	var asked sync.WaitGroup
	for i, w := range s.config.Witnesses {
		asked.Go(func() {
			var err error
			r.Witnesses[i].Name = w.Name()
			if signatures[i], err = w.Cosign(ctx, log, note, prove); err != nil {
				r.Witnesses[i].Error = err.Error()
			}
		})
	}
	asked.Wait()
	r.Line.Cosignatures = slices.DeleteFunc(signatures, func(c format.Cosignature) bool { return c.Signature == nil })
}

// keepRound saves a round, unless another replica has finished a later one. Of two on
// one log, it keeps each witness's latest word.
func (t *tx) keepRound(r round) {
	last := t.lastRound()
	if last.Size > r.Size {
		return
	}
	if last.Size == r.Size && last.Line.Signer == r.Line.Signer {
		for _, c := range last.Line.Cosignatures {
			if !slices.ContainsFunc(r.Line.Cosignatures, func(newer format.Cosignature) bool { return newer.Name == c.Name }) {
				r.Line.Cosignatures = append(r.Line.Cosignatures, c)
			}
		}
	}
	t.PutMemo(roundMemo, r, t.Now().Add(format.HeadLife))
}
