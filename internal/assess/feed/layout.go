// Package feed is the journal and the log's hashes as static files. Whoever has
// them can bring a packet up to date, with no key and no account.
//
// Only [HeadFile] ever changes, and it is written last, so a reader never sees half a state.
package feed

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// What a feed holds besides its tiles and its bundles of entries.
const (
	HeadFile       = "head.jsonl"
	CheckpointFile = "checkpoint" // for other programs that read C2SP logs
)

const tileWidth = 1 << api.TileHeight

// A head is a feed's [HeadFile], opened against a pin.
type head struct {
	*revocation.Journal
	*format.Head
	lines *attest.Set
}

func openHead(pin attest.ID, lines *attest.Set) (*head, error) {
	j, err := revocation.Open(pin, lines)
	if err != nil {
		return nil, err
	}
	return &head{j, format.PredicateOf(j.Head()).(*format.Head), lines}, nil
}

// folder returns where the head's tiles and bundles are. A restore changes what
// the log holds at an index, so it begins a new one.
func (h *head) folder() string {
	if h.Epoch() == "" {
		return "."
	}
	return "restore-" + h.Epoch().Hex()[:16]
}

// fileOf returns a tile's name in C2SP's layout. A bundle of the journal's
// entries is named like a tile of the level -1.
func (h *head) fileOf(t tlog.Tile) string {
	name := strings.TrimPrefix(t.Path(), fmt.Sprintf("tile/%d/", t.H))
	if rest, bundle := strings.CutPrefix(name, "data/"); bundle {
		return path.Join(h.folder(), "journal", rest)
	}
	return path.Join(h.folder(), "tile", name)
}

// bundles returns those that hold the journal's entries after the first n.
func bundles(n, length int64) (all []tlog.Tile) {
	for i := n / tileWidth; n < length && i*tileWidth < length; i++ {
		all = append(all, tlog.Tile{H: api.TileHeight, L: -1, N: i, W: int(min(tileWidth, length-i*tileWidth))})
	}
	return all
}

// tiles is a [tlog.TileReader] over a function.
type tiles func(tlog.Tile) ([]byte, error)

func (tiles) Height() int                     { return api.TileHeight }
func (tiles) SaveTiles([]tlog.Tile, [][]byte) {}

func (read tiles) ReadTiles(wanted []tlog.Tile) (all [][]byte, _ error) {
	for _, t := range wanted {
		data, err := read(t)
		if err != nil {
			return nil, err
		}
		all = append(all, data)
	}
	return all, nil
}

// hashes reads the head's log from tiles, each of which it checks against the head.
func (h *head) hashes(read tiles) tlog.HashReader {
	held := map[tlog.Tile][]byte{}
	checked := tlog.TileHashReader(tlog.Tree{N: h.Checkpoint.Size, Hash: h.Checkpoint.Hash}, tiles(func(t tlog.Tile) (_ []byte, err error) {
		if held[t] == nil {
			held[t], err = read(t)
		}
		return held[t], err
	}))
	return tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		found, err := checked.ReadHashes(indexes)
		if _, ours := errors.AsType[*attest.Error](err); err != nil && !ours {
			return nil, attest.LogMismatch.Errorf("the feed's tiles are not those of its head: %v", err)
		}
		return found, err
	})
}

// extends checks that the head's log begins with an earlier one.
func (h *head) extends(hashes tlog.HashReader, earlier format.Checkpoint, what string) error {
	if earlier.Size > h.Checkpoint.Size {
		return attest.LogRolledBack.Errorf("its log has %d entries, and %s already has %d", h.Checkpoint.Size, what, earlier.Size)
	}
	hash, err := tlog.TreeHash(earlier.Size, hashes)
	if err != nil {
		return err
	}
	if hash != earlier.Hash {
		return attest.LogRewritten.Errorf("its log forks from that of %s, within the first %d entries", what, earlier.Size)
	}
	return nil
}

func missing(err error) bool { return errors.Is(err, fs.ErrNotExist) }
