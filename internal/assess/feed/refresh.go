package feed

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

// Refresh returns a packet or an attestation under the feed's head, and the
// report on it as of that head. The file is nil if it is already newer in all but name.
func (f *Feed) Refresh(file []byte) ([]byte, *verify.Report, error) {
	old, err := attest.Parse(file)
	if err != nil {
		return nil, nil, err
	}
	leaves := chain.Leaves(old)
	if len(leaves) == 0 {
		return nil, nil, attest.BadInput.Errorf("it is not a packet or an attestation")
	}
	if old.Find(f.Roots().Versions()[0].ID()) == nil {
		return nil, nil, attest.RootMismatch.Errorf("it is of another deployment than the feed")
	}
	later, err := f.follows(old)
	if err != nil {
		return nil, nil, fmt.Errorf("the feed is refused: %w", err)
	}
	fresh := withoutHeads(old)
	if err := f.voucher.Vouch(fresh, leaves); err != nil {
		return nil, nil, fmt.Errorf("the feed is refused: %w", err)
	}
	report, err := f.check(fresh)
	if err != nil {
		return nil, nil, err
	}
	if later && len(format.LinesOf(fresh).Cosigned) <= len(format.LinesOf(old).Cosigned) {
		return nil, report, nil
	}
	return append(fresh.Bytes(), othersLines(file)...), report, nil
}

// follows checks that the feed extends each authentic head of a file. It reports
// whether one of them is over the same log as the feed's, and of a later date.
func (f *Feed) follows(old *attest.Set) (later bool, _ error) {
	for _, e := range signed.OfKind(old, format.KindHead) {
		h, err := signed.Open[format.Head](f.Roots(), old, e.ID())
		if reason := attest.ReasonOf(err); reason == attest.Unsupported {
			return false, err
		} else if reason == attest.RootMismatch {
			return false, attest.LogRolledBack.Errorf("it lacks a version of the root that the packet has")
		} else if err != nil {
			continue
		}
		log, tip := h.Body.Checkpoint, h.Body.Journal
		if err := f.extends(f.log, log, "the packet's"); err != nil {
			return false, f.explain(err)
		}
		if f.Saw(log.Size, tip.Length, tip.Hash) != nil {
			return false, attest.JournalForked.Errorf("its journal is not the one that the packet's head vouches for")
		}
		later = later || log.Size == f.Checkpoint.Size && h.Body.Time > f.Time
	}
	return later, nil
}

func (f *Feed) explain(err error) error {
	switch reason := attest.ReasonOf(err); {
	case reason == attest.LogRewritten && f.Epoch() != "":
		return fmt.Errorf("%w; a restore, which its journal shows, loses entries in this way, so ask its operator for `countersign export`", err)
	case reason == attest.LogRolledBack:
		return fmt.Errorf("it is older than the packet: %w", err)
	}
	return err
}

// withoutHeads returns a file's own statements and records, without what vouched for them.
func withoutHeads(old *attest.Set) *attest.Set {
	kept := new(attest.Set)
	for e := range old.All() {
		c, _ := format.PredicateOf(e).(*format.Certificate)
		if format.KindOf(e) != format.KindHead && (c == nil || c.Role != format.RoleRevocation && c.Role != format.RoleLog) {
			kept.Add(e)
		}
	}
	for _, line := range format.LinesOf(old).Encode() {
		if r := new(format.Record); format.Unmarshal(line, r) == nil && r.Type == format.KindRecord.Type() {
			format.LinesOf(kept).Add(line)
		}
	}
	return kept
}

// othersLines returns the JSON objects that other programs have added to a file.
func othersLines(file []byte) (kept []byte) {
	for d := jsontext.NewDecoder(bytes.NewReader(file)); ; {
		value, err := d.ReadValue()
		if err != nil {
			return kept
		}
		set, err := attest.Parse(value)
		if err == nil && value.Kind() == '{' && len(set.Bytes()) == 0 && value.Compact() == nil {
			kept = append(append(kept, value...), '\n')
		}
	}
}

// check verifies refreshed evidence. Only what the feed was to supply must pass:
// a revocation or a failed write is the truth, and belongs in the file.
func (f *Feed) check(fresh *attest.Set) (*verify.Report, error) {
	o := verify.Options{Root: f.pin, Now: f.Time.Std()}
	report := verify.Packet(fresh, o)
	if report.Action == nil && len(signed.Intakes(fresh)) > 0 {
		report = verify.Attestation(fresh, verify.Expected{}, o)
	}
	for _, c := range report.Checks {
		if c.Status == verify.Failed && slices.Contains([]string{"root", "signatures", "signature", "journal", "inclusion"}, c.Name) {
			return nil, journal.Advise(c.Reason.Errorf("it does not verify under the feed: %s", c.Message), "it is damaged, or of another log")
		}
	}
	return report, nil
}
