package home

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/api/remote"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/transport/directory"
	"github.com/countersign/countersign/probe"
)

// probes hands a gateway's request to the probe that it names.
type probes struct {
	home      *Home
	key       attest.Signer // the gateway's
	authority api.Authority
	served    bool
	found     sync.Map // of each probe's name, the *foundProbe that last answered
}

type foundProbe struct {
	gateway.Prober
	where string // its URL, or its key's id
}

func (p *probes) Observe(ctx context.Context, request *attest.Set) (*attest.Set, error) {
	r, err := signed.Peek[format.ProbeRequest](request)
	if err != nil {
		return nil, err
	}
	var failed string
	if last, ok := p.found.Load(r.Probe); ok {
		var reply *attest.Set
		if reply, err = last.(*foundProbe).Observe(ctx, request); err == nil {
			return reply, nil
		}
		failed = last.(*foundProbe).where
	}
	found, lost := p.find(ctx, r.Probe)
	if err != nil && (lost != nil || found.where == failed) {
		return nil, err
	}
	if lost != nil {
		return nil, lost
	}
	p.found.Store(r.Probe, found)
	return found.Observe(ctx, request)
}

func (p *probes) find(ctx context.Context, name string) (*foundProbe, error) {
	key, at, err := p.home.find(ctx, p.authority, Who{Role: format.RoleProbe, Principal: name}, p.served)
	if err != nil {
		return nil, err
	}
	if key == nil {
		c, err := p.home.Dial(at.URL, at.Principal, p.key)
		return &foundProbe{remote.Prober(c), at.URL}, err
	}
	prober, err := p.home.Prober(ctx, key, format.Logical)
	return &foundProbe{prober, string(key.KeyID())}, err
}

// Prober puts a probe together from a key and the home's targets.
func (h *Home) Prober(ctx context.Context, key attest.Signer, separation string) (gateway.Prober, error) {
	a, err := h.Authority(ctx, key)
	if err != nil {
		return nil, err
	}
	reader, err := h.Targets()
	if err != nil {
		return nil, err
	}
	return gateway.NewProber(gateway.ProbeConfig{
		Root: h.Config.Root, Key: key, Authority: h.share(key, a, directory.Try), Reader: saltReader{reader, a}, Keep: h.keepReply, Separation: separation, Now: h.Now,
	})
}

// A saltReader fetches an action's arguments where the probe needs their salt,
// which no statement may hold.
type saltReader struct {
	gateway.Reader
	authority api.Authority
}

func (r saltReader) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	if gate.DigestFields(format.Tool{Target: format.Target{Kind: q.Kind, Spec: q.Spec}}) == nil {
		return r.Reader.Read(ctx, q)
	}
	status, err := r.authority.Status(ctx, q.Action)
	if err != nil {
		return nil, err
	}
	if status.Arguments != nil {
		q.Arguments = status.Arguments.Data
	}
	return r.Reader.Read(ctx, q)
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
	return textfile.Swap(filepath.Join(h.Path(repliesDir), observation.Hex()+".json"), data, 0o600)
}
