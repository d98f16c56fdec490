package export

import (
	"crypto/sha256"
	"sync"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A cache holds the envelopes that were read last. An envelope remembers who
// opened it, so one that several files repeat has its signature checked once.
type cache struct {
	mu         sync.Mutex
	young, old map[[sha256.Size]byte]*attest.Envelope // by the hash of the line
}

const (
	cacheLines     = 2048    // in each generation
	cacheLineBytes = 4 << 10 // a longer line is not kept
)

// envelope returns the envelope on a line, or nil if there is none.
func (c *cache) envelope(line []byte) *attest.Envelope {
	key := sha256.Sum256(line)
	if e := c.keep(key, nil); e != nil {
		return e
	}
	e, err := attest.ParseEnvelope(line)
	if err != nil {
		return nil
	}
	switch format.KindOf(e) {
	case format.KindAction, format.KindDecision, format.KindGrant, format.KindClaim:
		if len(line) <= cacheLineBytes {
			return c.keep(key, e)
		}
	}
	return e
}

// keep returns the envelope under a key, which is e if there was none.
func (c *cache) keep(key [sha256.Size]byte, e *attest.Envelope) *attest.Envelope {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.young[key]; known != nil {
		return known
	}
	if known := c.old[key]; known != nil {
		e = known
	}
	if e != nil {
		if c.young == nil || len(c.young) == cacheLines {
			c.young, c.old = map[[sha256.Size]byte]*attest.Envelope{}, c.young
		}
		c.young[key] = e
	}
	return e
}
