package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/directory"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/textfile"
)

const memoryVersion = 1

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
	done  bool
	err   error
}

type memoryContent struct {
	Version    int               `json:"version"`
	Checkpoint format.Checkpoint `json:"checkpoint"`
	Restores   []attest.ID       `json:"restores,omitempty"` // that it has already obeyed
}

// readMemory returns what the gateway last saw. A restore that the root signed
// wipes that, once.
func readMemory(path string, view *directory.View) (m memoryContent, _ error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err == nil {
		if err = json.Unmarshal(data, &m); err == nil && m.Version != memoryVersion {
			err = fmt.Errorf("it has version %d", m.Version)
		}
	}
	if err != nil {
		return m, attest.Unavailable.Errorf("the gateway cannot read %s, its memory of the log: %v", path, err)
	}
	restore := last(view.Restores)
	if restore != "" && !slices.Contains(m.Restores, restore) {
		m.Checkpoint, m.Restores = format.Checkpoint{}, append(m.Restores, restore)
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

func (m *memory) recall(view *directory.View) (format.Checkpoint, error) {
	content, err := readMemory(m.path, view)
	return content.Checkpoint, err
}

// remember durably notes a log that holds a claim. That comes before the write,
// so that no copy of the ledger from before the claim can give it again.
func (m *memory) remember(view *directory.View, log format.Checkpoint) error {
	b := m.join(view.Epoch(), log)
	m.saving.Lock()
	defer m.saving.Unlock()
	if !b.done {
		m.mu.Lock()
		m.next = nil
		m.mu.Unlock()
		b.done, b.err = true, save(m.path, view, b.log)
	}
	return b.err
}

func (m *memory) join(epoch attest.ID, log format.Checkpoint) *batch {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Two logs of one size are a fork, which each must be saved to show.
	if m.next == nil || m.next.epoch != epoch || m.next.log.Size == log.Size {
		m.next = &batch{epoch: epoch}
	}
	if log.Size > m.next.log.Size {
		m.next.log = log
	}
	return m.next
}

func save(path string, view *directory.View, log format.Checkpoint) error {
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return attest.Unavailable.Errorf("the gateway cannot lock its memory of the log: %v", err)
	}
	defer lock.Close()
	m, err := readMemory(path, view)
	if err != nil || m.Checkpoint.Size > log.Size {
		return err
	}
	if m.Checkpoint.Size == log.Size && m.Checkpoint != log {
		return attest.LedgerRolledBack.Errorf("the log differs from one of the same size that this gateway saw")
	}
	m.Version, m.Checkpoint = memoryVersion, log
	data, err := json.Marshal(m)
	if err == nil {
		err = textfile.Replace(path, data, 0o600)
	}
	if err != nil {
		return attest.Unavailable.Errorf("the gateway cannot save its memory of the log: %v", err)
	}
	return nil
}
