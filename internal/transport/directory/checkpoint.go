package directory

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// A Memory is the path of a gateway's checkpoint. The other files in which it
// remembers the ledger lie beside that one.
type Memory string

// Journal returns the path for [Directory.Remember].
func (m Memory) Journal() string { return string(m) + ".journal" }

func (m Memory) claims() string { return string(m) + ".claims" }

// A Checkpoint is the last state of the log in which a gateway made a claim.
type Checkpoint struct {
	Version  int               `json:"version"`
	Log      format.Checkpoint `json:"checkpoint"`
	Restores []attest.ID       `json:"restores,omitempty"` // that it has already obeyed
	// Claim is the log's last leaf, with its certificate. Version 0.1.0 kept none.
	Claim *attest.Set `json:"claim,omitempty"`
}

const checkpointVersion = 1

// Checkpoint returns the one that was last saved, or an empty one.
func (m Memory) Checkpoint() (c Checkpoint, _ error) {
	data, err := textfile.Read(string(m), format.MaxPacket)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	// After a power cut the file may be empty or behind, and the claims have the truth.
	if logged, err := m.lastLogged(); err != nil {
		return c, err
	} else if len(data) == 0 {
		data = logged
	} else if logged != nil && !bytes.Equal(logged, data) {
		return later(data, logged)
	}
	return parseCheckpoint(data)
}

// later returns the later of two checkpoints.
func later(x, y []byte) (Checkpoint, error) {
	first, err := parseCheckpoint(x)
	if err != nil {
		return first, err
	}
	second, err := parseCheckpoint(y)
	if err != nil || cmp.Or(cmp.Compare(len(second.Restores), len(first.Restores)), cmp.Compare(second.Log.Size, first.Log.Size)) <= 0 {
		return first, nil //nolint:nilerr // no write followed a line that was cut short
	}
	return second, nil
}

// lastLogged returns the last checkpoint among the claims, or nil.
func (m Memory) lastLogged() ([]byte, error) {
	f, err := os.Open(m.claims())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	end, err := f.Seek(0, io.SeekEnd)
	// A save that was cut short may follow it, so the search widens.
	for size := int64(8 << 10); err == nil; size *= 16 {
		tail := make([]byte, min(size, end))
		if _, err = f.ReadAt(tail, end-int64(len(tail))); err != nil {
			break
		}
		tail = tail[:bytes.LastIndexByte(tail, '\n')+1]
		if at := bytes.LastIndex(tail, []byte("\n"+`{"version":`)); at >= 0 {
			line, _, _ := bytes.Cut(tail[at+1:], []byte("\n"))
			return line, nil
		} else if size >= end {
			break
		}
	}
	return nil, err
}

// Each claim reads the checkpoint, and many share one.
var parseCheckpoint = format.Memo(decodeCheckpoint)

func decodeCheckpoint(data []byte) (c Checkpoint, _ error) {
	if err := json.Unmarshal(data, &c); err != nil {
		return c, err
	}
	if c.Version != checkpointVersion {
		return c, fmt.Errorf("it has version %d", c.Version)
	}
	return c, nil
}

// Save durably replaces the checkpoint, and adds statements to the claims. Its
// callers must take turns.
//
// It waits for the disk once: the checkpoint is added to the claims too, and
// its own file is flushed only when that of the claims is new.
func (m Memory) Save(c Checkpoint, claims *attest.Set) error {
	c.Version = checkpointVersion
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	info, err := os.Stat(m.claims())
	_, missing := os.Stat(string(m))
	usual := err == nil && missing == nil && info.Size() <= claimsLimit
	if err == nil && info.Size() > claimsLimit {
		if err := textfile.Replace(string(m), data, 0o600); err != nil {
			return err
		}
		if err := os.Rename(m.claims(), m.claims()+formerSuffix); err != nil {
			return err
		}
	}
	if err := m.addClaims(slices.Concat(claims.Bytes(), data, []byte("\n"))); err != nil {
		return err
	}
	if usual {
		return textfile.Swap(string(m), data, 0o600)
	}
	return textfile.Replace(string(m), data, 0o600) // which flushes the folder too
}

// claimsLimit is the size at which the file of claims takes the place of the
// former one, so that the two hold the latest tens of thousands.
const claimsLimit = 64 << 20

func (m Memory) addClaims(lines []byte) error {
	f, err := os.OpenFile(m.claims(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The first newline ends any line that a crash cut short.
	_, err = f.Write(append([]byte("\n"), lines...))
	return errors.Join(err, f.Sync(), f.Close())
}

// Evidence returns the journals and the claims that are remembered. Nothing in
// them has been verified.
func (m Memory) Evidence() ([]*attest.Set, error) {
	all, err := Recall(m.Journal())
	if err != nil {
		return nil, err
	}
	c, err := m.Checkpoint()
	if err != nil {
		return nil, attest.BadInput.Errorf("%s is not a gateway's checkpoint: %v", m, err)
	}
	claims := attest.NewSet(slices.Collect(cmp.Or(c.Claim, new(attest.Set)).All())...)
	for _, path := range []string{m.claims() + formerSuffix, m.claims()} {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range bytes.Lines(data) {
			// No write followed a line that was cut short.
			if e, err := attest.ParseEnvelope(line); err == nil {
				claims.Add(e)
			}
		}
	}
	return append(all, claims), nil
}
