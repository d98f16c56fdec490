package directory

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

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
func (m Memory) Save(c Checkpoint, claims *attest.Set) error {
	if lines := claims.Bytes(); len(lines) > 0 {
		if err := m.addClaims(lines); err != nil {
			return err
		}
	}
	c.Version = checkpointVersion
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return textfile.Replace(string(m), data, 0o600) // which flushes the folder too
}

// claimsLimit is the size at which the file of claims takes the place of the
// former one, so that the two hold the latest tens of thousands.
const claimsLimit = 64 << 20

func (m Memory) addClaims(lines []byte) error {
	if info, err := os.Stat(m.claims()); err == nil && info.Size() > claimsLimit {
		if err := os.Rename(m.claims(), m.claims()+formerSuffix); err != nil {
			return err
		}
	}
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
	claims := cmp.Or(c.Claim, new(attest.Set))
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
