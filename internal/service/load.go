package service

import (
	"context"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/transport/wire"
)

// A request waits, with its body unread, until these allow it. So what one key
// sends delays only that key, and large bodies take a bounded amount of memory.
const (
	keyBytes  = 2 << 20 // of one key's bodies in flight; a larger one goes alone
	largeBody = 32 << 10
	// largeBytes is shared by the large bodies of all keys. None takes more than
	// half, so that one slow sender cannot stop the others.
	largeBytes = 48 << 20
	// Each key's large bodies are read at byteRate a second, after byteBurst at once.
	byteRate  = 8 << 20
	byteBurst = 64 << 20
)

// largeReplies are the routes whose small request can have a large reply.
var largeReplies = []*wire.Route{wire.Status, wire.Original, wire.Log, wire.Pending, wire.Actions, wire.Tally, wire.Standing}

// A load is what a service has in flight.
type load struct {
	large *semaphore.Weighted
	keys  *lru.Cache[attest.ID, *keyLoad]
}

type keyLoad struct {
	bytes *semaphore.Weighted
	pace  *rate.Limiter
}

func newLoad() *load {
	keys, _ := lru.New[attest.ID, *keyLoad](10_000) // fails only for a size below 1
	return &load{semaphore.NewWeighted(largeBytes), keys}
}

// take waits for room for a body of some size. The caller gives it back once the reply is written.
func (l *load) take(ctx context.Context, key attest.ID, route *wire.Route, size int64) (giveBack func(), _ error) {
	k, ok := l.keys.Get(key)
	if !ok {
		k = &keyLoad{semaphore.NewWeighted(keyBytes), rate.NewLimiter(byteRate, byteBurst)}
		if first, raced, _ := l.keys.PeekOrAdd(key, k); raced {
			k = first
		}
	}
	own := min(size, keyBytes)
	if slices.Contains(largeReplies, route) {
		own = max(own, keyBytes/2)
	}
	if k.bytes.Acquire(ctx, own) != nil {
		return nil, errTooMany
	}
	if size <= largeBody {
		return func() { k.bytes.Release(own) }, nil
	}
	shared := min(size, largeBytes/2)
	if k.pace.WaitN(ctx, int(min(size, byteBurst))) != nil || l.large.Acquire(ctx, shared) != nil {
		k.bytes.Release(own)
		return nil, errTooMany
	}
	return func() {
		l.large.Release(shared)
		k.bytes.Release(own)
	}, nil
}
