package home

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/format"
)

// Pruned is what [Home.Prune] did.
type Pruned struct {
	authority.Pruned
	Replies int `json:"replies"`
}

// Prune erases the raw data from before a time that this home holds: a probe's
// replies, and the arguments that its ledger no longer needs.
func (h *Home) Prune(ctx context.Context, before time.Time) (p Pruned, err error) {
	p.Replies, err = h.pruneReplies(before)
	if err != nil || h.Joined() {
		return p, err
	}
	a, err := h.Embedded(ctx)
	if err != nil {
		return p, err
	}
	p.Pruned, err = a.Prune(ctx, format.At(before))
	return p, err
}

func (h *Home) pruneReplies(before time.Time) (erased int, _ error) {
	entries, err := os.ReadDir(h.Path(repliesDir))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue // a running probe has renamed it
		}
		if err != nil {
			return erased, err
		}
		if !info.Mode().IsRegular() || !info.ModTime().Before(before) {
			continue
		}
		if err := os.Remove(filepath.Join(h.Path(repliesDir), entry.Name())); err != nil {
			return erased, err
		}
		erased++
	}
	return erased, nil
}
