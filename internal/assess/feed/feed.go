package feed

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// A Feed is one whose whole journal has been checked against a pin. Its tiles
// are checked as they are read. It is not safe for concurrent use.
type Feed struct {
	*head
	pin     attest.ID
	open    opener
	log     tlog.HashReader
	voucher *export.Voucher
}

// bundleLimit is far more than a bundle of the longest entries takes.
const bundleLimit = 512 << 10

// Open reads the feed in a folder or at a URL. Later reads of its tiles use ctx too.
func Open(ctx context.Context, place string, pin attest.ID) (_ *Feed, err error) {
	f := &Feed{pin: pin}
	if f.open, err = openerOf(place); err != nil {
		return nil, err
	}
	data, err := f.open.read(ctx, HeadFile, 16*format.MaxPayload)
	if missing(err) {
		return nil, attest.NotFound.Errorf("there is no feed there, since it has no %s: name what `countersign journal publish` wrote (%v)", HeadFile, err)
	} else if err != nil {
		return nil, err
	}
	if err := f.load(ctx, data); err != nil {
		return nil, fmt.Errorf("the feed: %w", err)
	}
	return f, nil
}

func (f *Feed) load(ctx context.Context, data []byte) error {
	lines, err := attest.Parse(data)
	if err != nil {
		return err
	}
	if len(slices.Collect(lines.All())) == 0 {
		return attest.JournalMissing.Errorf("its %s holds no statement: it is empty, or the server sent some other page", HeadFile)
	}
	// The head is checked first, since it says how much there is to fetch.
	if f.head, err = openHead(f.pin, lines); err != nil {
		return err
	}
	if err := f.addJournal(ctx, lines); err != nil {
		return err
	}
	f.log = f.hashes(func(t tlog.Tile) ([]byte, error) {
		data, err := f.tile(ctx, t, tileWidth*tlog.HashSize)
		return data[:min(len(data), t.W*tlog.HashSize)], err
	})
	if f.voucher, err = export.NewVoucher(lines, f.Journal.Head(), f.log); err != nil {
		return err
	}
	if f.head, err = openHead(f.pin, lines); err != nil {
		return err
	}
	return journal.CheckHead(f.Head, journal.StartOf(f.head.Journal).Index, f.voucher.Tree.Hash())
}

func (f *Feed) addJournal(ctx context.Context, lines *attest.Set) error {
	wanted := bundles(0, f.Head.Journal.Length)
	sets := make([]*attest.Set, len(wanted))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, t := range wanted {
		group.Go(func() error {
			data, err := f.tile(ctx, t, bundleLimit)
			if err == nil {
				sets[i], err = attest.Parse(data)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, set := range sets {
		format.LinesOf(set).Cosigned = nil
		format.LinesOf(lines).Merge(format.LinesOf(set))
	}
	return nil
}

// tile returns a tile or a bundle, or the full one that has since replaced it.
func (f *Feed) tile(ctx context.Context, t tlog.Tile, limit int) ([]byte, error) {
	name := f.fileOf(t)
	data, err := f.open.read(ctx, name, limit)
	if missing(err) && t.W < tileWidth {
		t.W = tileWidth
		data, err = f.open.read(ctx, f.fileOf(t), limit)
	}
	if missing(err) {
		return nil, attest.JournalIncomplete.Errorf("it lacks %s: whoever copies a feed must copy its %s last", name, HeadFile)
	}
	return data, err
}

// Lines returns the head and the whole journal, as `journal export` writes them.
func (f *Feed) Lines() *attest.Set { return f.lines }

// Summary says where the feed stands.
func (f *Feed) Summary() *Summary { return f.summary() }

// Witnessed checks that the feed's head meets a policy.
func (f *Feed) Witnessed(p *revocation.WitnessPolicy, now time.Time) error {
	_, err := f.Journal.Witnessed(f.lines, p, now, false)
	return journal.Advise(err, "try again later, or with --wait")
}

// Follows checks that the feed extends all that a memory holds, and has that take it in.
func (f *Feed) Follows(m *revocation.Memory) error {
	if err := m.Check(f.Journal); err != nil {
		return journal.Advise(err, "try again when the feed has caught up")
	}
	m.Remember(f.pin, f.lines)
	return nil
}
