// Package probe is the reading side of an effect: it checks a signed request
// to look at a target, and signs what was seen.
//
// Call [Open] on a request, read the target as [Request.Query] says, and pass
// the result to [Request.Observe]. Package gateway wraps these steps as a Prober.
package probe

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
	"github.com/countersign/countersign/revocation"
)

// A Request is authentic, unexpired, and meant for this probe.
type Request struct {
	chain *chain.Chain
	probe *keys.Certificate
}

// Open checks the one probe request in set, for the probe with this certificate.
func Open(j *revocation.Journal, set *attest.Set, probe *keys.Certificate, now time.Time) (*Request, error) {
	id, err := signed.Only(set, format.KindProbeRequest)
	if err != nil {
		return nil, err
	}
	c, err := chain.OpenRequest(j.Roots(), set, id)
	if err != nil {
		return nil, err
	}
	self, err := format.Decode[format.Certificate](probe.Envelope())
	if err != nil {
		return nil, err
	}
	at := chain.Point{Index: journal.Now, Time: format.At(now)}
	if err := c.Account().Holds(j, at); err != nil {
		return nil, err
	}
	if err := c.CheckRequest(self, at.Time); err != nil {
		return nil, err
	}
	if err := j.Fresh(now); err != nil {
		return nil, err
	}
	return &Request{c, probe}, nil
}

// Query returns what the probe may read.
func (r *Request) Query() *Query { return queryOf(r.chain) }

// Files returns, if the action publishes a set, what the probe may read of each
// file. Their readings go to [Request.Combine].
func (r *Request) Files() (queries []*Query) {
	for _, part := range r.chain.Parts() {
		queries = append(queries, queryOf(part))
	}
	return queries
}

// Combine returns the reading of a set, from one for each of [Request.Files].
// Only how each compares with what is expected is published.
func (r *Request) Combine(readings []*Reading) *Reading {
	var letters, raw []byte
	for i, part := range r.chain.Parts() {
		letters = append(letters, byte(part.SightOf(readings[i].Fields)))
		raw = fmt.Appendf(raw, "%s %q\n", format.Sum(readings[i].Raw), readings[i].Fields)
	}
	return &Reading{Fields: map[string]string{format.FilesField: string(letters)}, Raw: raw}
}

func queryOf(c *chain.Chain) *Query {
	effectKey, _ := gate.EffectKey(c.Tool, c.Action.Body) // it was claimed, so it has the fields
	compared := map[string][]string{}
	for name, e := range c.Tool.Expect {
		want := e.Literal
		if e.Field != "" {
			want = c.Action.Body.Fields[e.Field]
		}
		compared[name] = append([]string{want}, c.Tool.Failure[name]...)
	}
	return &Query{
		Action: c.Action.ID(), Compared: compared,
		Tool: c.Action.Body.Tool, Kind: c.Tool.Target.Kind, Spec: slices.Clone(c.Tool.Target.Spec),
		Fields: maps.Clone(c.Action.Body.Fields), EffectKey: effectKey.Hex(),
	}
}

// Observe signs a reading. The separation is how far this probe is kept from
// the gateway: "logical", "process", "container" or "network". The salt, kept
// with the raw reply, opens the observation's commitment, and belongs in no packet.
func (r *Request) Observe(reading *Reading, key attest.Signer, separation string, now time.Time) (observation *attest.Envelope, salt []byte, err error) {
	fields := maps.Clone(reading.Fields)
	maps.DeleteFunc(fields, func(name, _ string) bool {
		if r.chain.Tool.Files {
			return name != format.FilesField
		}
		_, expected := r.chain.Tool.Expect[name]
		_, telling := r.chain.Tool.Failure[name]
		whereMerged := r.chain.Tool.Merges() && (name == format.MergedOnto || name == format.MergedAs)
		return !expected && !telling && !whereMerged
	})
	reply := format.Commit(reading.Raw)
	observation, err = signed.Sign(&format.Observation{
		Fields: fields, Version: reading.Version, Reply: reply.Commitment(), Request: r.chain.Request.ID(),
		Separation: separation, Signer: r.probe.Envelope().ID(), Time: format.At(now),
	}, key)
	return observation, reply.Salt, err
}
