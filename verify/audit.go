package verify

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/rules"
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

// Foreign is an attestation, with the outside signer that a binding asks of it.
type Foreign struct {
	Original    []byte // a Sigstore bundle or a DSSE envelope
	Signer      string // "key:…", or "sigstore:ISSUER IDENTITY"
	PublicKey   []byte // PEM, for a key
	TrustedRoot []byte // the file that the binding pins, for an identity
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
		AuditOptions: o, folder: folder, report: newAuditReport(o.Root), tally: newTally(),
		earlier: map[int64][]tlog.Hash{}, compared: map[string]bool{},
		open: map[attest.ID]*AuditedAction{}, releases: map[attest.ID]*Release{}, retries: map[attest.ID]*Attempt{},
	}
	if err := a.openJournal(); attest.KindOf(err) == attest.Mistaken {
		return nil, err
	} else if err != nil {
		a.except(checkJournal, nil, err)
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
	extends := a.checkMemory()
	a.closeActions()
	if err := a.checkFiles(); err != nil {
		return nil, err
	}
	a.report.Measures, a.report.Trusted = a.tally.measures(), a.trusted()
	report := a.conclude(true)
	if extends {
		a.remember()
	}
	return report, nil
}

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
	before   int64                 // leaves before the period

	originals sync.Map                     // the digests of the files that evidence needs
	compared  map[string]bool              // the checks that had something to compare
	open      map[attest.ID]*AuditedAction // by claim or counted call, until they are settled
	releases  map[attest.ID]*Release       // by the action released
	retries   map[attest.ID]*Attempt       // by the action that repeats one of those
	tally     *tally
}

func (a *auditor) openJournal() (err error) {
	if a.lines, err = a.folder.Journal(); err != nil {
		return err
	}
	if a.journal, err = revocation.Open(a.Root, a.lines.Set); err != nil {
		return err
	}
	a.head = format.PredicateOf(a.lines.Find(a.journal.Head().ID())).(*format.Head)
	if a.entries, err = export.Entries(a.lines, a.head.Journal); err != nil {
		return err
	}
	for _, index := range slices.Sorted(maps.Keys(a.entries)) {
		if e := a.entries[index]; e.Op == format.OpRevoke && e.Cutoff < e.Index {
			a.retroactive = append(a.retroactive, e)
		}
	}
	state := rules.Map{}
	for key, value := range a.folder.Opening {
		state.Set(key, value)
	}
	a.replay, a.dates = replay.New(state, a.entries), export.DatesOf(a.entries)
	a.date()
	return a.recall()
}

// date notes what time the export speaks of, and checks that its head is fresh.
func (a *auditor) date() {
	r, period, head := a.report, a.folder.Period, a.head
	r.Log, r.AsOf, r.To, r.Stale = head.Checkpoint.Origin, head.Time.Std(), head.Time.Std(), a.journal.Fresh(a.Now) != nil
	if period.From != 0 {
		r.From = period.From.Std()
	}
	if period.Over(head.Time) {
		r.To = period.To.Std()
	}
	switch {
	case r.Stale && a.Now.Before(r.AsOf):
		a.except(checkJournal, nil, a.journal.Fresh(a.Now))
	case r.Stale && !a.AllowStale:
		a.except(checkJournal, nil, attest.HeadStale.Errorf("the export's head expired on %s, so later revocations are unknown: ask for a new export, or accept the old date with --allow-stale", head.NotAfter))
	}
}

// A part is a stretch of the log on its way through the audit.
type part struct {
	*export.Part
	journaled map[int64]*attest.Set
	steps     []*replay.Step // nil for a leaf that the export need not open
	unproved  []error        // what is wrong with each step's evidence
	padding   int
	fault     error // of the file of statements
}

func (a *auditor) parts(yield func(*part) bool) {
	for leaves := range a.folder.Parts() {
		p := &part{Part: leaves, journaled: map[int64]*attest.Set{}}
		for i, leaf := range p.Leaves {
			if index := p.First + int64(i); a.entries[index] != nil {
				p.journaled[index] = export.Gather(a.lines, leaf)
			}
		}
		// One part past the head is enough to show that the log goes on.
		if !yield(p) || p.First >= a.head.Checkpoint.Size {
			return
		}
	}
}

func (a *auditor) openPart(p *part) *part {
	var own *export.Bundle
	own, p.fault = a.folder.Statements(p.Part, a.lines)
	p.steps, p.unproved = make([]*replay.Step, len(p.Leaves)), make([]error, len(p.Leaves))
	for i, leaf := range p.Leaves {
		index, period := p.First+int64(i), a.folder.Period
		set, date := p.journaled[index], a.dates.Of(index, leaf.Time)
		if set == nil && (period.Holds(date) || replay.Journaled(leaf.Kind) ||
			period.Over(date) && leaf.Kind == format.KindManifest && own.Find(leaf.ID) != nil) {
			set = export.Gather(own, leaf)
		}
		if set == nil {
			continue
		}
		p.steps[i] = replay.Open(a.journal.Roots(), index, leaf, set)
		if c := p.steps[i].Spends(); c != nil {
			p.unproved[i] = a.recheck(c)
		}
	}
	p.padding = own.Padding()
	return p
}

// recheck checks the evidence that admitted an action against its originals.
func (a *auditor) recheck(c *chain.Chain) error {
	for _, digest := range cited.Files(c.Binding.Body, c.Evidence) {
		a.originals.Store(digest, true)
	}
	originals := cited.Originals{File: a.folder.Evidence}
	if a.Foreign != nil {
		originals.Foreign = func(r format.Requirement, original, trustedRoot []byte) (*attest.Envelope, error) {
			return a.Foreign(Foreign{original, r.Signer, []byte(cited.TrustOf(r).PublicKey), trustedRoot})
		}
	}
	return originals.Recheck(c.Binding.Body, c.Evidence, c.Witnesses)
}

func (a *auditor) replayPart(ctx context.Context, p *part) error {
	for _, err := range []error{ctx.Err(), p.Err, p.fault} {
		if attest.KindOf(err) == attest.Mistaken {
			return err
		}
	}
	for i, leaf := range p.Leaves {
		a.append(leaf)
		if s := p.steps[i]; s != nil {
			a.apply(s, p.unproved[i])
		}
	}
	a.except(checkLog, nil, p.Err)
	a.except(checkContents, nil, p.fault)
	a.padded(export.PartFile(p.First), p.padding)
	if a.Progress != nil {
		a.Progress(a.tree.size, a.head.Checkpoint.Size)
	}
	return nil
}

func (a *auditor) append(leaf format.Leaf) {
	at := &replay.Step{Entry: &rules.Entry{Leaf: leaf}}
	at.Index, at.Time = a.tree.size, leaf.Time
	a.except(checkLog, at, a.replay.Append(leaf))
	date := a.dates.Of(at.Index, leaf.Time)
	if date > a.head.Time {
		a.except(checkLog, at, attest.LogMismatch.Errorf("the entry is dated after the head that vouches for it"))
	}
	a.tree.add(leaf.Hash())
	for _, seen := range a.earlier[a.tree.size] {
		if seen != a.tree.hash() {
			a.diverged = a.tree.size
		}
	}
	if a.report.From.IsZero() {
		a.report.From = leaf.Time.Std()
	}
	if date < a.folder.From {
		a.before++
	} else if a.folder.Holds(date) {
		a.report.Entries++
	}
}

// checkLog reports whether the leaves are the ones that the head vouches for.
func (a *auditor) checkLog() bool {
	switch log := a.head.Checkpoint; {
	case a.tree.size < log.Size:
		a.except(checkLog, nil, attest.ExportIncomplete.Errorf("the log is cut short: it has %d of the %d entries that its head vouches for", a.tree.size, log.Size))
	case a.tree.size > log.Size:
		a.except(checkLog, nil, attest.ExportPadded.Errorf("the log has more than the %d entries that its head vouches for", log.Size))
	case a.tree.hash() != log.Hash:
		a.except(checkLog, nil, attest.LogMismatch.Errorf("the log is not the one that its head vouches for: an entry was changed, moved or replaced"))
	default:
		return true
	}
	return false
}

func (a *auditor) padded(file string, lines int) {
	if lines > 0 {
		a.except(checkContents, nil, attest.ExportPadded.Errorf("%s has lines that no entry of the log accounts for: %d", file, lines))
	}
}

// checkFiles looks for what the log does not account for. A file that could
// not pass for evidence, such as a report saved in the folder, is only noted.
func (a *auditor) checkFiles() error {
	a.padded(export.JournalFile, a.lines.Padding())
	strays, err := a.folder.Strays(a.tree.size, func(digest attest.ID) bool {
		_, wanted := a.originals.Load(digest)
		return wanted
	})
	for _, name := range strays {
		if hidden := path.Base(name)[0] == '.'; !hidden && (path.Ext(name) == ".jsonl" || path.Dir(name) != ".") {
			a.except(checkContents, nil, attest.ExportPadded.Errorf("%s is no part of the export, and no entry of the log accounts for it", name))
		} else {
			a.note("%s is no part of the export, and was not read.", name)
		}
	}
	return err
}

// A tree is an RFC 6962 tree that keeps only the hashes of its full subtrees.
type tree struct {
	size  int64
	peaks []tlog.Hash // largest first
}

func (t *tree) add(h tlog.Hash) {
	for n := t.size; n&1 == 1; n >>= 1 {
		last := len(t.peaks) - 1
		h, t.peaks = tlog.NodeHash(t.peaks[last], h), t.peaks[:last]
	}
	t.peaks, t.size = append(t.peaks, h), t.size+1
}

func (t *tree) hash() (h tlog.Hash) {
	for i, peak := range slices.Backward(t.peaks) {
		if i == len(t.peaks)-1 {
			h = peak
		} else {
			h = tlog.NodeHash(peak, h)
		}
	}
	return h
}
