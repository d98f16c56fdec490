package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

const (
	recordVersion = 1
	// memory is how long a call that nobody repeats is remembered, unless it may have taken effect.
	memory = 30 * 24 * time.Hour
)

// A record is what a file in [Agent.Dir] holds.
type record struct {
	Version int             `json:"version"`
	Action  attest.ID       `json:"action"`
	Report  *gateway.Report `json:"report,omitempty"`
	Ending  *Ending         `json:"ending,omitzero"`
	Until   format.Time     `json:"until,omitzero"` // from then the same call is a new one
	Spent   bool            `json:"spent,omitzero"` // the action was seen to be spent, whatever a ledger says later
	Spare   bool            `json:"spare,omitzero"` // no effect can be doubled by losing this record
}

// A note is the record of one call, if it has one.
type note struct {
	record
	call   Call
	once   bool // a repeat must not run it again
	writes bool // it has an effect
	path   string
	lock   *flock.Flock
}

// recall returns the note of a call. Until that is closed, the same call by
// any process waits, if it has an effect or an id.
func (a *Agent) recall(ctx context.Context, c Call, writes bool) (_ *note, err error) {
	if c.Arguments, err = format.CanonicalArguments(c.Arguments); err != nil {
		return nil, err
	}
	name := format.Sum(fmt.Appendf(nil, "%q %q %q %q %s%s", a.Key.Principal, a.Work, c.Tool, c.Again, c.Arguments, c.ID)).Hex()
	n := &note{call: c, once: writes || c.ID != "", writes: writes, path: filepath.Join(a.Dir, name+".json")}
	if err := os.MkdirAll(a.Dir, 0o700); err != nil {
		return nil, n.fault(err)
	}
	if n.once {
		n.lock = flock.New(filepath.Join(a.Dir, name+".lock"))
		_ = os.Chtimes(n.lock.Path(), time.Time{}, time.Now()) // or Sweep might take it
		if _, err := n.lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
			return nil, n.fault(err)
		}
	}
	if err := n.load(format.At(a.Now())); err != nil {
		n.close()
		return nil, n.fault(err)
	}
	return n, nil
}

func (n *note) load(now format.Time) error {
	data, err := os.ReadFile(n.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &n.record); err != nil || n.Version != recordVersion {
		return fmt.Errorf("it is not a record of version %d; delete it if its call may run again", recordVersion)
	}
	if n.Until != 0 && now >= n.Until {
		n.record = record{}
	}
	return nil
}

func (n *note) save() error {
	n.Version, n.Spare = recordVersion, !n.writes
	data, err := json.Marshal(n.record)
	if err == nil {
		err = textfile.Replace(n.path, data, 0o600)
	}
	return n.fault(err)
}

func (n *note) forget() error {
	if err := os.Remove(n.path); !errors.Is(err, fs.ErrNotExist) {
		return n.fault(err)
	}
	return nil
}

func (n *note) close() {
	if n.lock != nil {
		n.lock.Close()
	}
}

func (n *note) fault(err error) error {
	if err == nil {
		return nil
	}
	return attest.Unavailable.Errorf("cannot remember the call in %s: %v", n.path, err)
}

// Sweep removes the notes that no call has touched for a long time, and that
// guard no effect. It looks at most once a day, so it is cheap to call.
func (a *Agent) Sweep() {
	mark := filepath.Join(a.Dir, "swept")
	if info, err := os.Stat(mark); err == nil && time.Since(info.ModTime()) < 24*time.Hour || os.WriteFile(mark, []byte("\n"), 0o600) != nil {
		return
	}
	entries, _ := os.ReadDir(a.Dir)
	for _, entry := range entries {
		// No live call is a day old.
		life, path := memory, filepath.Join(a.Dir, entry.Name())
		if strings.HasSuffix(path, ".lock") {
			life = 24 * time.Hour
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > life && !guards(path) {
			_ = os.Remove(path) // the next sweep tries again
		}
	}
}

// guards reports whether a file may be all that keeps a call from running twice.
func guards(path string) bool {
	if !strings.HasSuffix(path, ".json") {
		return false
	}
	var r record
	data, err := os.ReadFile(path)
	return err != nil || json.Unmarshal(data, &r) != nil || !r.Spare && r.Until == 0
}
