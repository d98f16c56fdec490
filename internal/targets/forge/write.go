package forge

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets/git"
)

// concludeTimeout keeps a slow API from holding up the probe, and the queue.
const concludeTimeout = 30 * time.Second

// A write is a push, and then a word to the forge.
type write struct {
	*git.Push
	*request
}

// Send reports the push. What becomes of the pull request changes only the message.
func (w write) Send(ctx context.Context) gateway.Result {
	result := w.Push.Send(ctx)
	if result.Dispatch != gateway.Acknowledged {
		return result
	}
	done, err := w.conclude(ctx)
	if err != nil {
		done = "may still be open, so close it by hand: " + w.api.secrets.Quote(err.Error())
	}
	if done != "" {
		result.Message += fmt.Sprintf("; pull request %d %s", w.number, done)
	}
	return result
}

func (w write) conclude(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, concludeTimeout)
	defer cancel()
	p, err := w.forge.pull(ctx, w.api, w.number)
	if err != nil {
		return "", err
	}
	landed := w.Merge
	changed := p.fill(&landed) != nil
	switch {
	case p.state != open:
		return "is " + p.state, nil
	case changed:
		return "stays open, since it has changed", nil
	}
	return w.forge.conclude(ctx, w.api, w.spec, w.number, landed)
}

// closePull closes a pull request, and tells its readers where the change went.
func (a *api) closePull(ctx context.Context, number int, landed git.Merge) (string, error) {
	if _, err := a.call(ctx, http.MethodPatch, fmt.Sprint("pulls/", number), map[string]string{"state": closed}, nil); err != nil {
		return "", err
	}
	comment := map[string]string{"body": "Countersign merged this as " + landed.MergeCommit + "."}
	if _, err := a.call(ctx, http.MethodPost, fmt.Sprintf("issues/%d/comments", number), comment, nil); err != nil {
		return "is closed, with no comment: " + a.secrets.Quote(err.Error()), nil
	}
	return "is closed", nil
}
