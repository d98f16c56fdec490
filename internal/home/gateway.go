package home

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/directory"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/signed"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/textfile"
)

// A LocalGateway is a gateway in this process, with the home's key and targets.
type LocalGateway struct {
	*gateway.Gateway
	Authority api.Authority
	Directory *directory.Directory
	Targets   *targets.Mux

	principal string
	now       func() time.Time
}

// Gateway returns the gateway that an actor's calls go to. The principal may
// be empty where there is only one.
func (h *Home) Gateway(ctx context.Context, _ attest.Signer, principal string) (api.Gateway, error) {
	g, err := h.LocalGateway(ctx, principal)
	if err != nil {
		return nil, err
	}
	return g, nil
}

// LocalGateway puts a gateway together from what the home holds.
func (h *Home) LocalGateway(ctx context.Context, principal string) (*LocalGateway, error) {
	key, err := h.Identity(ctx, Who{Role: format.RoleGateway, Principal: principal})
	if err != nil {
		return nil, err
	}
	g := &LocalGateway{principal: key.Principal, now: h.Now}
	if g.Authority, err = h.Authority(ctx, key); err != nil {
		return nil, err
	}
	if g.Targets, err = h.Targets(); err != nil {
		return nil, err
	}
	g.Directory = directory.New(h.Config.Root, g.Authority, h.Now)
	g.Gateway, err = gateway.New(gateway.Config{
		Root: h.Config.Root, Key: key, Authority: g.Authority, Memory: h.Path(memoryFile),
		Target: g.Targets, Prober: localProbe{h, g.Targets}, Now: h.Now,
	})
	return g, err
}

// Plan implements [api.Gateway].
func (g *LocalGateway) Plan(ctx context.Context, r *api.PlanRequest) ([]byte, error) {
	view, err := g.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range view.InForce() {
		if tool, bound := b.Body.Tools[r.Tool]; bound && b.ID() == r.Binding {
			return g.Targets.Plan(ctx, &target.Proposal{Tool: r.Tool, Definition: tool, Arguments: r.Arguments, Nonce: r.Nonce})
		}
	}
	return nil, attest.BindingRetired.Errorf("no binding in force has that id and the tool %s: propose again", r.Tool)
}

// Recover implements [api.Gateway].
func (g *LocalGateway) Recover(ctx context.Context) ([]*gateway.Report, error) {
	return g.Gateway.Recover(ctx, 0)
}

// A localProbe answers with whichever of the home's keys a request is for.
type localProbe struct {
	home   *Home
	reader gateway.Reader
}

func (p localProbe) Observe(ctx context.Context, request *attest.Set) (*attest.Set, error) {
	id, err := signed.Only(request, format.KindProbeRequest)
	if err != nil {
		return nil, err
	}
	r, err := format.Decode[format.ProbeRequest](request.Find(id))
	if err != nil {
		return nil, err
	}
	prober, err := p.home.Prober(ctx, r.Probe, p.reader)
	if err != nil {
		return nil, err
	}
	return prober.Observe(ctx, request)
}

// Prober puts a probe together from what the home holds.
func (h *Home) Prober(ctx context.Context, principal string, reader gateway.Reader) (gateway.Prober, error) {
	key, err := h.Identity(ctx, Who{Role: format.RoleProbe, Principal: principal})
	if err != nil {
		return nil, err
	}
	a, err := h.Authority(ctx, key)
	if err != nil {
		return nil, err
	}
	return gateway.NewProber(gateway.ProbeConfig{Root: h.Config.Root, Key: key, Authority: a, Reader: reader, Keep: h.keepReply, Now: h.Now})
}

func (h *Home) keepReply(observation attest.ID, reply, salt []byte) error {
	data, err := json.Marshal(struct {
		Version int `json:"version"`
		format.Opening
	}{1, format.Opening{Data: reply, Salt: salt}})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(h.Path(repliesDir), 0o700); err != nil {
		return err
	}
	return textfile.Replace(filepath.Join(h.Path(repliesDir), observation.Hex()+".json"), data, 0o600)
}
