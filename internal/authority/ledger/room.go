package ledger

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/attest"
)

// This file keeps room on an SQLite ledger's disk for the writes that matter most.

const (
	// reserveSize is what the reserve holds back, and reserveStep how much of it
	// is given up at a time, since another program may take whatever is freed.
	reserveSize = 4 << 20
	reserveStep = 256 << 10
	// A disk is nearly full with less than this free, or a tenth of it if that is less.
	lowDisk = 256 << 20
	// trialPause is how long a ledger that wrote is taken to be writable.
	trialPause = 30 * time.Second
)

// An unwritableError says that the database has no room, or takes no writes.
type unwritableError struct{ error }

func (e unwritableError) Unwrap() error { return e.error }

func isUnwritable(err error) bool {
	_, ok := errors.AsType[unwritableError](err)
	return ok
}

// A disk is where an SQLite file is. That of a server is out of sight, and is "".
type disk string

func (d disk) reserve() string { return string(d) + ".reserve" }

// space returns the bytes that are free and in all, if it can tell.
func (d disk) space() (free, size int64, known bool) {
	if d == "" {
		return 0, 0, false
	}
	free, size, err := diskSpace(filepath.Dir(string(d)))
	return free, size, err == nil && size > 0
}

// check returns an error if writing so many bytes would leave the disk nearly full.
func (d disk) check(bytes int64) error {
	free, size, known := d.space()
	if floor := min(lowDisk, size/10); known && free-bytes < floor {
		return attest.Unavailable.Errorf("the ledger's disk is nearly full, with %d MiB free, so it takes nothing new but what stops or settles an action: make room, or run `countersign ledger prune`", free>>20)
	}
	return nil
}

// refill makes the reserve whole, if the disk can spare that.
func (d disk) refill() {
	if d == "" {
		return
	}
	if info, err := os.Stat(d.reserve()); err == nil && info.Size() >= reserveSize {
		return
	}
	if d.check(reserveSize) != nil {
		return
	}
	filler := make([]byte, reserveSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler) // a file system may store zeros in no room at all
	_ = os.WriteFile(d.reserve(), filler, 0o600)    // the next call tries again
}

// spend gives up a step of the reserve, and reports whether there was one.
func (d disk) spend() bool {
	if d == "" {
		return false
	}
	info, err := os.Stat(d.reserve())
	if err != nil || info.Size() == 0 {
		return false
	}
	return os.Truncate(d.reserve(), max(0, info.Size()-reserveStep)) == nil
}

// WithReserve calls write, and again with more of the reserve for as long as it
// fails for lack of room. It must be safe to repeat.
func (l *Ledger) WithReserve(write func() error) error {
	for {
		err := write()
		if !isUnwritable(err) || !l.disk.spend() {
			return err
		}
	}
}

// CheckRoom returns an error if the disk cannot spare so many bytes for what
// can wait, such as a proposal. It asks the database nothing.
func (l *Ledger) CheckRoom(bytes int) error {
	l.disk.refill()
	return l.disk.check(2 * int64(bytes)) // they pass through the write-ahead log
}

// FreeBytes returns the room on the ledger's disk, if it can tell.
func (l *Ledger) FreeBytes() (free int64, known bool) {
	free, _, known = l.disk.space()
	return free, known
}

// CheckWritable makes a commit that changes no data, unless one has lately succeeded.
func (l *Ledger) CheckWritable(ctx context.Context) error {
	if last := l.written.Load(); last != nil && time.Since(*last) < trialPause {
		return nil
	}
	return l.Update(ctx, noClock, func(t *Tx) error {
		t.write()
		return nil
	})
}

// TryWrite makes a write and takes it back. It finds a ledger that is read-only,
// but not one whose commits fail.
func (l *Ledger) TryWrite(ctx context.Context) error {
	undone := errors.New("it was only a trial")
	err := l.Update(ctx, noClock, func(t *Tx) error {
		t.execAside(`UPDATE schema_version SET version = version`)
		return undone
	})
	if errors.Is(err, undone) {
		return nil
	}
	return err
}
