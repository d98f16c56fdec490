package gateway

import (
	"bytes"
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
)

// answers is the folder that holds what targets have said, until it is sealed.
// Each attempt has a file of its own, which its process keeps locked for as
// long as it is at work. A crash leaves the file, and frees the lock.
type answers string

// An answer is the part of a [Result] that enters evidence.
type answer struct {
	Dispatch  Dispatch      `json:"dispatch"`
	Reason    attest.Reason `json:"reason,omitempty"`
	StoppedAt int64         `json:"stoppedAt,omitzero"`
}

const (
	// slotSize holds any answer, and fits in one sector, so that writing an
	// answer takes no more room and cannot be torn.
	slotSize = 512
	// headroom is what must be free before a claim, which saves other files too.
	headroom = 32 << 10
	// flushDelay spares an answer that is sealed at once the wait for the disk.
	flushDelay = 100 * time.Millisecond
)

// A slot is the room for one attempt's answer.
type slot struct {
	file  *os.File
	lock  *flock.Flock
	flush *time.Timer // set once it holds an answer
	owed  bool        // it holds an answer that the log lacks
}

// reserve makes room for an answer, and marks the action as in flight.
func (dir answers) reserve(action attest.ID) (_ *slot, err error) {
	defer func() {
		if err != nil {
			err = attest.Unavailable.Errorf("the gateway could not save the target's answer, so it has spent nothing: %v", err)
		}
	}()
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(string(dir), action.Hex()+".*")
	if err != nil {
		return nil, err
	}
	s := &slot{file: file, lock: flock.New(file.Name())}
	_, err = file.Write(bytes.Repeat([]byte{' '}, headroom))
	if err := errors.Join(err, file.Truncate(slotSize), s.lock.Lock()); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// keep saves an answer. If that fails, sealing it is the only way left to keep it.
func (s *slot) keep(r Result) {
	if r.dispatch() == DispatchUnknown && r.StoppedAt == 0 {
		return
	}
	_ = s.write(answer{r.dispatch(), r.code(), r.StoppedAt})
	s.flush, s.owed = time.AfterFunc(flushDelay, s.sync), true
}

func (s *slot) write(a answer) error {
	data, _ := json.Marshal(a)                                              // it is printable ASCII
	_, err := s.file.WriteAt(fmt.Appendf(nil, "%-*s", slotSize-1, data), 1) // Windows locks the first byte
	return err
}

// mark saves that a file of a set is about to be sent. It must reach the disk
// first, or an earlier mark would say that this file never was.
func (s *slot) mark(place int64) error {
	if err := s.write(answer{Dispatch: DispatchUnknown, StoppedAt: place}); err != nil {
		return err
	}
	return s.file.Sync()
}

func (s *slot) sync() {
	_ = s.file.Sync()
	if dir, err := os.Open(filepath.Dir(s.file.Name())); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

// close ends the attempt. An answer that is still owed to the log stays on disk.
func (s *slot) close() {
	if s.flush != nil {
		s.flush.Stop()
	}
	if s.owed {
		s.sync()
	}
	_, _ = s.file.Close(), s.lock.Close()
	if !s.owed {
		_ = os.Remove(s.file.Name())
	}
}

// A trace is what the folder holds of one action.
type trace struct {
	inFlight bool
	answer   answer
	files    []string // that hold an answer
}

// traces reads the folder, and clears it of what crashes left long ago.
func (dir answers) traces() (map[attest.ID]trace, error) {
	entries, err := os.ReadDir(string(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all := map[attest.ID]trace{}
	for _, entry := range entries {
		hex, _, _ := strings.Cut(entry.Name(), ".")
		action, err := attest.ParseID("sha256:" + hex)
		if err != nil {
			continue
		}
		t := all[action]
		if err := t.read(filepath.Join(string(dir), entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		all[action] = t
	}
	return all, nil
}

func (t *trace) read(path string) error {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if !free {
		t.inFlight = true
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var a answer
	if json.Unmarshal(data, &a) != nil {
		// A new file is blank too, in the moment before its process locks it.
		if info, err := lock.Stat(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(path)
		}
		return nil
	}
	if len(t.files) > 0 && (a.Dispatch != t.answer.Dispatch || a.StoppedAt != t.answer.StoppedAt) {
		a = answer{Dispatch: DispatchUnknown}
	}
	t.answer, t.files = a, append(t.files, path)
	return nil
}

func (t trace) forget() {
	for _, path := range t.files {
		_ = os.Remove(path)
	}
}

// owed reports whether a later try might yet seal an answer, after a try that ended so.
func owed(result Result, report *Report, err error) bool {
	switch attest.ReasonOf(err) {
	case attest.NotFound, attest.GrantAudience, attest.NotClaimant:
		return false
	}
	return err != nil || report.unheard && report.Dispatch != result.dispatch()
}
