package format

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"
)

// A Leaf is one record of the log.
type Leaf struct {
	ID   ID   `json:"id"`
	Kind Kind `json:"kind"`
	Time Time `json:"time"`
}

// Hash returns the RFC 6962 hash of the leaf's RFC 8785 form.
func (l Leaf) Hash() tlog.Hash {
	return tlog.RecordHash([]byte(`{"id":"` + string(l.ID) + `","kind":"` + string(l.Kind) + `","time":"` + l.Time.String() + `"}`))
}

// A Tip is the state of a journal: its length, and the id of its last entry.
type Tip struct {
	Hash   ID    `json:"hash"`
	Length int64 `json:"length"`
}

// An Entry is one line of the journal. Its id is the [Sum] of its RFC 8785 form.
type Entry struct {
	Cutoff   int64  `json:"cutoff,omitzero"` // a revocation voids uses at this log index and later
	ID       ID     `json:"id"`              // the statement that made the change
	Index    int64  `json:"index"`           // in the log
	Op       string `json:"op"`              // the kind published, or a change's operation
	Previous ID     `json:"previous,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Target   ID     `json:"target,omitempty"` // what it revokes, retires or replaces
	Time     Time   `json:"time"`
	Type     string `json:"type"`
}

// Operations of an entry that publishes a statement.
const (
	OpRoot        = string(KindRoot)
	OpCertificate = string(KindCertificate)
	OpBinding     = string(KindBinding)
)

// DecodeEntry reads the RFC 8785 form of an entry.
func DecodeEntry(line []byte) (*Entry, error) {
	var e Entry
	if err := Unmarshal(line, &e); err != nil {
		var loose struct {
			Type string `json:"type"`
		}
		if json.Unmarshal(line, &loose) != nil || loose.Type == KindEntry.Type() {
			return nil, err
		}
		e.Type = loose.Type
	}
	if e.Type != KindEntry.Type() || !slices.Contains([]string{OpRoot, OpCertificate, OpBinding, OpRevoke, OpRetire, OpRestore}, e.Op) {
		return nil, fmt.Errorf("%w: %.60q with operation %.40q", ErrUnsupported, e.Type, e.Op)
	}
	if e.Cutoff > e.Index {
		return nil, errors.New("its cutoff lies after it")
	}
	return &e, nil
}

// A Proof shows that a leaf is in the tree of a given size.
type Proof struct {
	Hashes []tlog.Hash `json:"hashes"`
	Index  int64       `json:"index"`
	Size   int64       `json:"size"`
	Type   string      `json:"type"`
}

// Events that leave a [Record].
const (
	EventRefusal  = "refusal"  // a reach was refused before any effect
	EventCall     = "call"     // a call that takes no grant was admitted and counted
	EventResult   = "result"   // the agent's host said that a call ran
	EventAdvice   = "advice"   // an advisory scope's doctrine gave an opinion
	EventEvidence = "evidence" // an attestation was taken in
)

// A Record is the authority's note of an event that no statement describes.
// Its id is the [Sum] of its RFC 8785 form, and a leaf of the log holds that.
type Record struct {
	Action    ID         `json:"action,omitempty"`
	Actor     string     `json:"actor,omitempty"`
	Binding   ID         `json:"binding,omitempty"`
	Decisions []ID       `json:"decisions,omitempty"`
	Event     string     `json:"event"`
	Evidence  []Evidence `json:"evidence,omitempty"`
	Owner     string     `json:"owner,omitempty"`     // who advised
	Reason    string     `json:"reason,omitempty"`    // why it was, or in shadow would have been, refused; or the advice
	Statement ID         `json:"statement,omitempty"` // an actor's attestation
	Subjects  []string   `json:"subjects,omitempty"`  // see [Record.SetEvidence]
	Time      Time       `json:"time,omitzero"`       // with Statement, the time of this record's leaf, so that it can be proved alone
	Tool      string     `json:"tool,omitempty"`
	Type      string     `json:"type"`
}

// SetEvidence lists what one attestation says of each subject. Past the first
// 1,024, only the subjects are written out.
func (r *Record) SetEvidence(all []Evidence) {
	r.Evidence = all[:min(len(all), 1024)]
	for _, e := range all[len(r.Evidence):] {
		r.Subjects = append(r.Subjects, e.Subject)
	}
}

// AllEvidence returns what [Record.SetEvidence] was given.
func (r *Record) AllEvidence() []Evidence {
	all := slices.Clone(r.Evidence)
	for i := 0; i < len(r.Subjects) && len(all) > 0; i++ {
		e := all[0]
		e.Subject = r.Subjects[i]
		all = append(all, e)
	}
	return all
}

// A Head vouches for the journal and the log, until it expires.
type Head struct {
	Checkpoint Checkpoint `json:"checkpoint"`
	Ext        Object     `json:"ext,omitempty"`
	Journal    Tip        `json:"journal"`
	NotAfter   Time       `json:"notAfter"`
	Signer     ID         `json:"signer"`
	State      ID         `json:"state,omitempty"` // the hash of the journal's tree
	Time       Time       `json:"time"`
	Trail      []byte     `json:"trail,omitempty"` // how the ids of the entries before the last begin
}

// TrailStep is how many bytes of each id a head's trail holds.
const TrailStep = 8

func (h *Head) needsVersion2() bool { return h.State != "" || len(h.Trail) > 0 }

// Kind implements [Predicate].
func (*Head) Kind() Kind            { return KindHead }
func (h *Head) header() Header      { return Header{Signer: h.Signer} }
func (h *Head) subjects() []subject { return about("journal", h.Journal.Hash) }

func (h *Head) validate() error {
	if h.Journal.Length > MaxJournal {
		return OverLimit("the journal", MaxJournal, "entries")
	}
	if h.Journal.Length < 1 {
		return errors.New("its journal is empty")
	}
	if len(h.Trail)%TrailStep != 0 || int64(len(h.Trail)/TrailStep) >= h.Journal.Length {
		return errors.New("its trail does not fit its journal")
	}
	return interval(h.Time, h.NotAfter)
}
