package revocation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Memory holds the newest heads that a verifier has met, so that it can tell
// when it is shown an older or a different journal. It encodes as JSON, and
// the zero Memory is empty.
type Memory struct {
	marks  []mark
	audits []Audit
}

// A mark is one head. A log has several only while a longer head has come
// without the entries which would show that it extends the others.
type mark struct {
	Checkpoint  format.Checkpoint `json:"checkpoint"`
	Journal     format.Tip        `json:"journal"`
	RootVersion int               `json:"rootVersion"`
}

func (h head) mark() mark { return mark{h.Body.Checkpoint, h.Body.Journal, h.version} }

// answersTo reports whether a head must extend one that was seen before.
func (m mark) answersTo(seen mark) bool {
	return seen.Checkpoint.Origin == m.Checkpoint.Origin && seen.RootVersion >= m.RootVersion
}

// Knows reports whether [Memory.Check] has anything to compare j with.
func (m *Memory) Knows(j *Journal) bool {
	return slices.ContainsFunc(m.marks, j.heads[0].mark().answersTo)
}

// Check checks that j extends every journal that m remembers under the same
// root version. A newer root overrides the memory.
func (m *Memory) Check(j *Journal) error {
	now := j.heads[0].mark()
	for _, seen := range m.marks {
		switch {
		case !now.answersTo(seen):
			continue
		case seen.RootVersion > now.RootVersion:
			return attest.JournalRolledBack.Errorf("the journal is under root version %d, and an earlier run saw version %d", now.RootVersion, seen.RootVersion)
		case seen.Checkpoint.Size == now.Checkpoint.Size && seen.Checkpoint != now.Checkpoint:
			return attest.JournalForked.Errorf("the log differs from the one of the same size that an earlier run saw")
		}
		if err := j.known.Extends(seen.Journal, "an earlier run"); err != nil {
			return err
		}
	}
	return nil
}

// Checkpoints returns the log's state at each head that m remembers, as C2SP
// text. Only whoever has the log's leaves can tell that it extends them.
func (m *Memory) Checkpoints() (texts []string) {
	for _, seen := range m.marks {
		texts = append(texts, seen.Checkpoint.String())
	}
	return texts
}

// Remember takes in the newest authentic head in set, unless m has a newer or
// a conflicting one.
func (m *Memory) Remember(pin attest.ID, set *attest.Set) {
	roots, err := keys.OpenRoots(pin, set)
	if err != nil {
		return
	}
	heads, err := openHeads(roots, set)
	if err != nil {
		return
	}
	now := heads[0].mark()
	sameLog := func(seen mark) bool { return seen.Checkpoint.Origin == now.Checkpoint.Origin }
	if slices.ContainsFunc(m.marks, func(seen mark) bool {
		return sameLog(seen) && slices.Compare(seen.age(), now.age()) >= 0
	}) {
		return
	}
	j, err := Open(pin, set)
	switch reason := attest.ReasonOf(err); {
	case err == nil && m.Check(j) == nil:
		m.marks = append(slices.DeleteFunc(m.marks, sameLog), now)
	case reason == attest.JournalIncomplete || reason == attest.Unsupported:
		m.marks = append(m.marks, now)
	}
}

func (m mark) age() []int64 {
	return []int64{int64(m.RootVersion), m.Journal.Length, m.Checkpoint.Size}
}

const memoryVersion = 1

type storedMemory struct {
	Version int     `json:"version"`
	Heads   []mark  `json:"heads"`
	Audits  []Audit `json:"audits,omitempty"`
}

// MarshalJSON implements [encoding/json.Marshaler].
func (m *Memory) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedMemory{memoryVersion, m.marks, m.audits})
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (m *Memory) UnmarshalJSON(data []byte) error {
	var stored storedMemory
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Version != memoryVersion || slices.ContainsFunc(stored.Heads, func(h mark) bool { return h.Journal.Length < 1 }) {
		return fmt.Errorf("not a verifier's state of version %d", memoryVersion)
	}
	for _, a := range stored.Audits {
		if log := a.log(); log.Origin == "" || a.First < 0 || a.First > a.Next || a.Next > log.Size {
			return errors.New("its record of an audit is damaged")
		}
	}
	m.marks, m.audits = stored.Heads, stored.Audits
	return nil
}
