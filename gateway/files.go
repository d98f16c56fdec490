package gateway

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/probe"
)

// A File is one of the set that a [Call] publishes.
type File struct {
	Name      string // a relative path, with slashes
	Size      int64
	Digest    attest.ID
	Fields    map[string]string // the call's, with this file's artifact and artifact_name
	EffectKey string            // this file's
}

// A SetWrite is the [Write] of a call that has Files, all of which Prepare has
// checked. The gateway calls SendFile for each in turn, and never Send.
type SetWrite interface {
	Write
	SendFile(ctx context.Context, i int) Result
}

func filesOf(c *chain.Chain) (files []File) {
	listed := c.Files("")
	for i, part := range c.Parts() {
		key, _ := gate.EffectKey(part.Tool, part.Action.Body) // it has the fields that the set's key has
		files = append(files, File{listed[i].Name, listed[i].Size, listed[i].Digest, part.Action.Body.Fields, key.Hex()})
	}
	return files
}

// sendFiles stops at the first file that is not acknowledged. Before each it
// saves how far it has come, so that a crash leaves only that one in doubt.
func sendFiles(ctx context.Context, w SetWrite, files []File, room *slot) Result {
	for i, f := range files {
		place := int64(i + 1)
		err := ctx.Err()
		if err == nil {
			err = room.mark(place)
		}
		result := Result{Dispatch: NotSent, Reason: attest.Unavailable, Message: fmt.Sprint(err)}
		if err == nil {
			result = w.SendFile(ctx, i)
		}
		if result.Dispatch != Acknowledged {
			result.StoppedAt, result.Message = place, fmt.Sprintf("it stopped at %s, file %d of %d: %s", f.Name, place, len(files), result.Message)
			return result
		}
	}
	return Result{Dispatch: Acknowledged, Message: "the target acknowledged every file"}
}

// read looks at the target, or at each file of a set. It fails if any look does.
func (p *prober) read(ctx context.Context, request *probe.Request) (*probe.Reading, error) {
	const atOnce = 8
	queries := request.Files()
	if queries == nil {
		return p.config.Reader.Read(ctx, request.Query())
	}
	readings := make([]*probe.Reading, len(queries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, q := range queries {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				readings[i], err = p.config.Reader.Read(ctx, q)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return request.Combine(readings), nil
}
