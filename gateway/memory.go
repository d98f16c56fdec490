package gateway

import (
	"context"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/directory"
)

// newDirectory returns one that remembers the newest journal beside [Config.Memory].
func newDirectory(c Config) *directory.Directory {
	if shared := directory.SharedBy(c.Authority); shared != nil {
		return shared
	}
	return directory.New(c.Root, listener{c.Authority}, c.Now).Remember(directory.Memory(c.Memory).Journal(), directory.Insist)
}

// A listener is an [Authority] as a [directory.Listener].
type listener struct{ Authority }

func (l listener) Submit(ctx context.Context, seen *attest.Set) error {
	_, err := l.Claim(ctx, &ClaimRequest{Seen: seen})
	return err
}

// A memory is the file [Config.Memory].
type memory struct {
	path string

	mu   sync.Mutex
	next *batch // the save that has yet to begin

	saving sync.Mutex
}

// A batch is one save, for every claim that came before it began.
type batch struct {
	epoch attest.ID
	log   format.Checkpoint // the longest of theirs
	last  *attest.Set       // the claim in which that ends
	keyed *attest.Set       // the claims that took an effect key, with their actions
	done  bool
	err   error
}

// readMemory returns what the gateway last saw. A restore that the root signed
// wipes that, once.
func readMemory(path string, view *directory.View) (directory.Checkpoint, error) {
	m, err := directory.Memory(path).Checkpoint()
	if err != nil {
		return m, attest.Unavailable.Errorf("the gateway cannot read %s, its memory of the log: %v", path, err)
	}
	restore := last(view.Restores)
	if restore != "" && !slices.Contains(m.Restores, restore) {
		m = directory.Checkpoint{Restores: append(slices.Clip(m.Restores), restore)}
	}
	if restore != last(m.Restores) {
		return m, attest.LedgerRolledBack.Errorf("the ledger is from before a restore that this gateway has seen: the root must sign `countersign ledger resume`")
	}
	return m, nil
}

func last(ids []attest.ID) attest.ID {
	if len(ids) == 0 {
		return ""
	}
	return ids[len(ids)-1]
}

// remember durably notes a log that holds a claim. That comes before the write,
// so that no copy of the ledger from before the claim can give it again.
func (m *memory) remember(view *directory.View, log format.Checkpoint, c *chain.Chain) error {
	b := m.join(view.Epoch(), log, c)
	m.saving.Lock()
	defer m.saving.Unlock()
	if !b.done {
		m.mu.Lock()
		m.next = nil
		m.mu.Unlock()
		b.done, b.err = true, save(m.path, view, b)
	}
	return b.err
}

func (m *memory) join(epoch attest.ID, log format.Checkpoint, c *chain.Chain) *batch {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Two logs of one size are a fork, which each must be saved to show.
	if m.next == nil || m.next.epoch != epoch || m.next.log.Size == log.Size {
		m.next = &batch{epoch: epoch, keyed: new(attest.Set)}
	}
	if log.Size > m.next.log.Size {
		m.next.log, m.next.last = log, attest.NewSet(c.Claim.Envelope, c.Claim.By.Envelope())
	}
	if c.Claim.Body.EffectKey != "" {
		m.next.keyed.Add(c.Claim.By.Envelope(), c.Action.Envelope, c.Claim.Envelope)
	}
	return m.next
}

func save(path string, view *directory.View, b *batch) error {
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return attest.Unavailable.Errorf("the gateway cannot lock its memory of the log: %v", err)
	}
	defer lock.Close()
	m, err := readMemory(path, view)
	if err != nil {
		return err
	}
	if m.Log.Size == b.log.Size && m.Log != b.log {
		return attest.LedgerRolledBack.Errorf("the log differs from one of the same size that this gateway saw")
	}
	if b.log.Size > m.Log.Size {
		m.Log, m.Claim = b.log, b.last
	}
	if err := directory.Memory(path).Save(m, b.keyed); err != nil {
		return attest.Unavailable.Errorf("the gateway cannot save its memory of the log: %v", err)
	}
	return nil
}
