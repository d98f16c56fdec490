package wire

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/keys"
)

// A Session spares a key that wants a touch from signing every request: it
// signs once an hour, for a throwaway key that signs the rest. That key signs
// no statement, so whoever steals it can approve nothing.
type Session struct {
	attest.Signer
	File string // in which the throwaway key outlives one command

	mu    sync.Mutex
	state sessionState
}

type sessionState struct {
	Version    int         `json:"version"`
	Root       attest.ID   `json:"root"`
	Seed       []byte      `json:"seed"`
	Delegation string      `json:"delegation"`
	NotAfter   format.Time `json:"notAfter"`
}

const sessionVersion = 1

func (s sessionState) usable(root attest.ID, now format.Time) bool {
	return s.Version == sessionVersion && s.Root == root && len(s.Seed) == ed25519.SeedSize &&
		now.Add(2*format.Skew) < s.NotAfter && s.NotAfter <= now.Add(MaxSession)
}

func (s *Session) open(root attest.ID, now format.Time) (delegate attest.Signer, proof string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.state.usable(root, now) {
		data, _ := os.ReadFile(s.File)
		if json.Unmarshal(data, &s.state) != nil || !s.state.usable(root, now) {
			if err := s.begin(root, now); err != nil {
				return nil, "", err
			}
		}
	}
	delegate, err = keys.NewSigner(ed25519.NewKeyFromSeed(s.state.Seed))
	return delegate, s.state.Delegation, err
}

func (s *Session) begin(root attest.ID, now format.Time) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	d := delegation{Key: s.KeyID(), Root: root, NotAfter: now.Add(MaxSession)}
	if d.Delegate, err = format.NewKey(public); err != nil {
		return err
	}
	proof, err := seal(sessionContext, d, s.Signer)
	if err != nil {
		return err
	}
	s.state = sessionState{sessionVersion, root, private.Seed(), proof, d.NotAfter}
	// A home that cannot be written to only costs a touch for each command.
	if data, err := json.Marshal(s.state); err == nil && os.MkdirAll(filepath.Dir(s.File), 0o700) == nil {
		_ = textfile.Replace(s.File, data, 0o600)
	}
	return nil
}
