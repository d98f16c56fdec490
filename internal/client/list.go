package client

import (
	"context"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
)

// Reviews checks statuses that the authority listed.
func (c *Client) Reviews(ctx context.Context, statuses []*api.Status) ([]*Review, error) {
	view, err := c.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	reviews := make([]*Review, len(statuses))
	for i, s := range statuses {
		if reviews[i], err = review(view, s.Action, s); err != nil {
			return nil, err
		}
	}
	return reviews, nil
}

// Shown returns the binding under which to describe the action: the one with
// this name, or with none the one that decides it. That is nil if none reaches it.
func (r *Review) Shown(name string) (*signed.Binding, error) {
	switch {
	case name != "":
		return PickBinding(r.Bindings, name)
	case len(r.Bindings) == 0:
		return nil, nil
	}
	return r.Bindings[0], nil
}
