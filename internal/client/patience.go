package client

import (
	"context"
	"time"

	"github.com/countersign/countersign/internal/text/visible"
)

// Patience paces the tries of a caller that was told to wait. A nil one gives up at once.
type Patience struct {
	begun        time.Time
	limit, pause time.Duration
	say          func(message string)
	said         string
}

// Patient returns the patience to wait this long, from now. It says why it waits whenever that changes.
func Patient(limit time.Duration, say func(message string)) *Patience {
	if limit <= 0 {
		return nil
	}
	return &Patience{begun: time.Now(), limit: limit, pause: 100 * time.Millisecond, say: say}
}

// Again pauses before another try, or reports that the time is up.
func (p *Patience) Again(ctx context.Context, why error) bool {
	if p == nil {
		return false
	}
	pause := min(p.pause, p.limit-time.Since(p.begun))
	if pause <= 0 {
		return false
	}
	if why.Error() != p.said {
		p.said = why.Error()
		p.say("Waiting: " + visible.Line(p.said) + ".")
	}
	p.pause = min(2*p.pause, 2*time.Second)
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}
