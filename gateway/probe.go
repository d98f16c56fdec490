package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/directory"
	"github.com/countersign/countersign/probe"
)

// ProbeConfig is what a probe is made of.
type ProbeConfig struct {
	Root      attest.ID
	Key       attest.Signer
	Authority Authority // asked only for the journal
	Reader    Reader

	// Keep, if set, stores a raw reply and the salt of its commitment, so that
	// the reply can be shown later. If it fails, nothing is observed.
	Keep       func(observation attest.ID, reply, salt []byte) error
	Separation string           // as in [Config]
	Now        func() time.Time // by default, time.Now
}

type prober struct {
	config    ProbeConfig
	directory *directory.Directory
}

// NewProber returns a probe that runs in this process.
func NewProber(c ProbeConfig) (_ Prober, err error) {
	if c.Root == "" || c.Key == nil || c.Authority == nil || c.Reader == nil {
		return nil, errors.New("a probe needs Root, Key, Authority and Reader")
	}
	if c.Separation, c.Now, err = defaults(c.Separation, c.Now); err != nil {
		return nil, err
	}
	return &prober{c, cmp.Or(directory.SharedBy(c.Authority), directory.New(c.Root, c.Authority, c.Now))}, nil
}

func (p *prober) Observe(ctx context.Context, set *attest.Set) (*attest.Set, error) {
	claim, err := signed.Peek[format.Claim](set)
	if err != nil {
		return nil, err
	}
	view, err := p.directory.Since(ctx, claim.Journal)
	if err != nil {
		return nil, err
	}
	key, err := view.Key(p.config.Key, format.RoleProbe, format.At(p.config.Now()))
	if err != nil {
		return nil, err
	}
	id, err := signed.Only(set, format.KindProbeRequest)
	if err != nil {
		return nil, err
	}
	set = view.Gather(id, set)
	request, err := probe.Open(view.Journal, set, key.Proof, p.config.Now())
	if err != nil {
		return nil, err
	}
	view.Keep(set)
	reading, err := p.read(ctx, request)
	if err != nil {
		return nil, err
	}
	observation, salt, err := request.Observe(reading, key, p.config.Separation, p.config.Now())
	if err == nil && p.config.Keep != nil {
		err = p.config.Keep(observation.ID(), reading.Raw, salt)
	}
	if err != nil {
		return nil, err
	}
	return attest.NewSet(observation, key.Envelope()), nil
}
