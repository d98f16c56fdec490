package wire_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/transport/wire"
)

// No header passes for a key unless it carries the claims that the key signed.
func FuzzCredential(f *testing.F) {
	key, now := keytest.New(format.SchemeEd25519, "one"), format.At(time.Unix(1e9, 0))
	signed := wire.Claims{
		Key: key.KeyID(), Root: format.Sum(nil), Audience: wire.Authority, Route: wire.Roots.Pattern(),
		Body: format.Sum(nil), Time: now, Nonce: "0123456789abcdef",
	}
	passes := func(header string) (*wire.Credential, bool) {
		c, err := wire.ParseCredential(header)
		return c, err == nil && c.Verify(key.Key, wire.Authority, wire.Roots, now) == nil
	}
	for _, signer := range []attest.Signer{key, &wire.Session{Signer: key, File: filepath.Join(f.TempDir(), "session")}} {
		header, err := wire.Authorization(signed, signer)
		if _, ok := passes(header); !ok {
			f.Fatal("a good header does not pass", err)
		}
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		if c, ok := passes(header); ok && c.Claims != signed {
			t.Errorf("%+v passes", c.Claims)
		}
	})
}

// A handler never meets a nil set, or a nil in a list.
func FuzzBody(f *testing.F) {
	type item struct {
		Set *attest.Set `json:"set"`
	}
	f.Add([]byte(`{"one":{},"list":[{"set":null},{"set":[]}],"envelopes":[]}`))
	f.Add([]byte(`{"list":[null],"envelopes":[null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var body struct {
			One       item               `json:"one"`
			List      []*item            `json:"list"`
			Envelopes []*attest.Envelope `json:"envelopes"`
		}
		if wire.Decode(data, &body) != nil {
			return
		}
		for _, item := range append(body.List, &body.One) {
			if item == nil || item.Set == nil {
				t.Errorf("a nil came through in %s", data)
			}
		}
		for _, e := range body.Envelopes {
			if e == nil {
				t.Errorf("a nil came through in %s", data)
			}
		}
	})
}
