package service

import (
	"context"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/transport/wire"
)

func TestLargeBodiesWaitTheirTurn(t *testing.T) {
	l := newLoad()
	fits := func(key attest.ID, size int64) func() {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		giveBack, _ := l.take(ctx, key, wire.Propose, size)
		return giveBack
	}
	first := fits("one", 32<<20)
	if first == nil || fits("two", 32<<20) == nil {
		t.Fatal("two keys cannot each send a large body")
	}
	if fits("one", 1) != nil || fits("three", 1<<20) != nil {
		t.Error("a body was read with no room for it")
	}
	if fits("three", 1<<10) == nil {
		t.Error("others' large bodies kept a small one out")
	}
	first()
	if fits("three", 1<<20) == nil {
		t.Error("the room was not given back")
	}
}
