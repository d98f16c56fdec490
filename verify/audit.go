package verify

import (
	"context"
	"io/fs"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// AuditOptions say what to trust. Root and Now are required.
type AuditOptions struct {
	Root attest.ID // the pinned fingerprint
	Now  time.Time

	// AllowStale accepts an expired head. The report is then as of its date.
	AllowStale bool
	// Memory holds earlier runs, whose logs this one must extend. If it does,
	// Memory takes in this audit. A gap between audits, or a revocation that
	// reaches back into an earlier one, makes the verdict [Incomplete].
	Memory *revocation.Memory
	// Witnesses is as in [Options].
	Witnesses *revocation.WitnessPolicy
	// Foreign checks the signature of a signer whom the root has not certified,
	// and returns the envelope that it covers. It is called on several goroutines
	// at once. Package verify/sigstore has the one that the command uses. Without
	// it, an action that rests on such evidence makes the verdict [Incomplete].
	Foreign func(Foreign) (*attest.Envelope, error)

	// Each, if set, is given every action of the period once it is settled, and
	// the unsettled ones last. Like Progress, it is called on Audit's goroutine.
	Each     func(*AuditedAction)
	Progress func(done, total int64) // in entries of the log
}

// Audit checks an export: that its log is whole, that each entry kept to the
// rules when it was written, that each claim has a packet, and that each
// attestation cited is genuine. It reads the log once, and checks signatures on
// every core.
//
// An error means that there is no verdict: the folder is not an export, cannot
// be read, or ctx was cancelled.
func Audit(ctx context.Context, files fs.FS, o AuditOptions) (*AuditReport, error) {
	folder, err := export.Open(files)
	if err != nil {
		return nil, err
	}
	a := &auditor{
		AuditOptions: o, folder: folder, report: newAuditReport(o.Root), tally: newTally(), tree: newTree(),
		earlier: map[int64][]tlog.Hash{}, compared: map[string]bool{},
		open: map[attest.ID]*AuditedAction{}, releases: map[attest.ID]*Release{}, retries: map[attest.ID]*Attempt{},
		standing: map[attest.ID]*StandingApproval{}, revoked: map[attest.ID]string{}, powers: map[attest.ID]string{}, lengths: map[string]int{},
	}
	err = a.openJournal()
	if unreadable(err) {
		return nil, err
	}
	if err != nil {
		a.except(checkJournal, nil, journal.Advise(err, newExport))
		return a.conclude(false), nil
	}
	for p := range export.Ahead(a.parts, a.openPart) {
		if err := a.replayPart(ctx, p); err != nil {
			return nil, err
		}
	}
	if !a.checkLog() {
		return a.conclude(false), nil
	}
	a.except(checkJournal, nil, journal.CheckHead(a.head, a.replay.Index, a.replay.Filed()))
	extends := a.checkMemory()
	a.closeActions()
	if err := a.checkFiles(ctx); err != nil {
		return nil, err
	}
	a.report.Measures, a.report.Trusted = a.tally.measures(), a.trusted()
	report := a.conclude(true)
	if extends {
		a.remember()
	}
	return report, nil
}

// unreadable reports whether an error is about the input, and so gives no verdict.
func unreadable(err error) bool { return attest.KindOf(err) == attest.Mistaken }

// An auditor is one run of [Audit].
type auditor struct {
	AuditOptions
	folder *export.Folder
	report *AuditReport

	lines   *export.Bundle // the journal's file
	journal *revocation.Journal
	head    *format.Head
	entries map[int64]*format.Entry
	dates   export.Dates
	// retroactive holds the revocations that reach back before their own entry.
	retroactive []*format.Entry

	replay   *replay.Replay
	tree     tree
	audits   []revocation.Audit    // that the memory holds
	earlier  map[int64][]tlog.Hash // the trees that it holds, by size
	diverged int64                 // the size of one that this log does not extend
	gaps     bool                  // a leaf could not be opened
	skipped  bool                  // some evidence is of a kind that this verifier cannot check
	before   int64                 // leaves before the period

	originals sync.Map                     // the digests of the files that evidence needs
	compared  map[string]bool              // the checks that had something to compare
	open      map[attest.ID]*AuditedAction // by claim or counted call, until they are settled
	releases  map[attest.ID]*Release       // by the action released
	retries   map[attest.ID]*Attempt       // by the action that repeats one of those
	tally     *tally

	standing map[attest.ID]*StandingApproval // those that the report lists
	revoked  map[attest.ID]string            // what the journal revokes, with its name once the log has given one
	powers   map[attest.ID]string            // what each key was last certified for
	lengths  map[string]int                  // that the report's lists would have
}
