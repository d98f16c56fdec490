package authority

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// What the statements in memory may come to. Decoded, each takes a few times its payload.
const (
	heldStatements = 2048
	heldBytes      = 16 << 20
)

// A statementCache holds the statements that were last used.
type statementCache struct {
	mu     sync.Mutex
	recent *simplelru.LRU[attest.ID, *attest.Envelope]
	bytes  int
}

func newStatementCache() *statementCache {
	c := new(statementCache)
	// It fails only for a size below 1.
	c.recent, _ = simplelru.NewLRU(heldStatements, func(_ attest.ID, e *attest.Envelope) { c.bytes -= len(format.Bytes(e)) })
	return c
}

func (c *statementCache) Get(id attest.ID) (*attest.Envelope, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.recent.Get(id)
}

func (c *statementCache) Add(id attest.ID, e *attest.Envelope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.recent.Contains(id) {
		c.bytes += len(format.Bytes(e))
	}
	c.recent.Add(id, e)
	for c.bytes > heldBytes {
		c.recent.RemoveOldest()
	}
}
