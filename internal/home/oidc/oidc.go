// Package oidc finds a job's token, and checks one against its issuer's keys.
package oidc

import (
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/singleflight"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/transport/wire"
)

// Config says how to reach an issuer that is not public. It trusts nobody: only a rule does.
type Config struct {
	URL   string         `yaml:"url"`
	CA    string         `yaml:"ca,omitempty"`    // a PEM file, in place of the system's authorities
	Token targets.Secret `yaml:"token,omitempty"` // a bearer token, which goes only to the hosts of URL and Keys
	Keys  string         `yaml:"keys,omitempty"`  // the URL of its JWKS, in place of discovery
}

// keysLife is how long a key is believed after its issuer has withdrawn it.
const keysLife = time.Minute

var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// A Verifier checks tokens. It is safe for concurrent use.
type Verifier struct {
	home    string
	configs []Config
	now     func() time.Time

	finding singleflight.Group
	found   sync.Map // by issuer, its *keys
}

type keys struct {
	*oidc.RemoteKeySet
	until time.Time
}

// NewVerifier checks a home's list of issuers. It contacts none.
func NewVerifier(home string, configs []Config, now func() time.Time) (*Verifier, error) {
	for i, c := range configs {
		if wire.CheckURL(c.URL) != nil || c.Keys != "" && wire.CheckURL(c.Keys) != nil {
			return nil, attest.BadInput.Errorf("issuer %d in config.yaml: url and keys look like https://HOST/PATH, with no user or query", i+1)
		}
		if _, err := c.client(home); err != nil {
			return nil, err
		}
	}
	return &Verifier{home: home, configs: configs, now: now}, nil
}

// Verify returns what a token says, if one of the named issuers has signed it and it
// has not expired. It contacts no other issuer, and no error of its holds the token.
func (v *Verifier) Verify(ctx context.Context, token string, named []string) (*authority.Token, error) {
	issuer, err := issuerOf(token)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(named, issuer) {
		return nil, attest.Forbidden.Errorf("no rule in force names the issuer %.200q: see `workloads` in the policy", issuer)
	}
	keys, err := v.keysOf(ctx, issuer)
	if err != nil {
		return nil, unreachable(issuer, err)
	}
	check := &signatureCheck{keys: keys}
	verified, err := oidc.NewVerifier(issuer, check, &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: algorithms, Now: v.now}).Verify(ctx, token)
	if check.unfetched != nil {
		return nil, unreachable(issuer, check.unfetched)
	}
	if expired, ok := errors.AsType[*oidc.TokenExpiredError](err); ok {
		return nil, attest.Forbidden.Errorf("the token expired on %s: join at the start of the job", format.At(expired.Expiry))
	}
	if err != nil {
		return nil, attest.SignatureInvalid.Errorf("the token is not one that %s has signed for use now", issuer)
	}
	// The id is of the payload alone, since one signature has several spellings.
	t := &authority.Token{ID: format.Sum(check.payload), Issuer: issuer, Audiences: verified.Audience, Claims: map[string]string{}}
	return t, flatten(t.Claims, "", check.payload)
}

// issuerOf returns whom a token claims to be from.
func issuerOf(token string) (string, error) {
	var claims struct {
		Issuer string `json:"iss"`
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(payload, &claims) == nil {
			return claims.Issuer, nil
		}
	}
	return "", attest.BadInput.Errorf("that is not an OIDC token, which is three parts of base64 with dots between them")
}

func (v *Verifier) keysOf(ctx context.Context, issuer string) (*keys, error) {
	if k, ok := v.found.Load(issuer); ok && v.now().Before(k.(*keys).until) {
		return k.(*keys), nil
	}
	k, err, _ := v.finding.Do(issuer, func() (any, error) {
		c := Config{URL: issuer}
		if i := slices.IndexFunc(v.configs, func(c Config) bool { return c.URL == issuer }); i >= 0 {
			c = v.configs[i]
		}
		set, err := c.discover(context.WithoutCancel(ctx), v.home) // others may wait for it
		k := &keys{set, v.now().Add(keysLife)}
		if err == nil {
			v.found.Store(issuer, k)
		}
		return k, err
	})
	return k.(*keys), err
}

func (c Config) discover(ctx context.Context, home string) (*oidc.RemoteKeySet, error) {
	client, err := c.client(home)
	if err != nil {
		return nil, err
	}
	ctx = oidc.ClientContext(ctx, client)
	if c.Keys != "" {
		return oidc.NewRemoteKeySet(ctx, c.Keys), nil
	}
	provider, err := oidc.NewProvider(ctx, c.URL)
	if err != nil {
		return nil, err
	}
	var document struct {
		Keys string `json:"jwks_uri"`
	}
	err = provider.Claims(&document)
	return oidc.NewRemoteKeySet(ctx, document.Keys), err
}

// A signatureCheck tells keys that could not be fetched from a signature that is
// wrong, which the library's verifier does not, and keeps the payload as it was signed.
type signatureCheck struct {
	keys      *keys
	payload   []byte
	unfetched error
}

func (s *signatureCheck) VerifySignature(ctx context.Context, token string) (_ []byte, err error) {
	s.payload, err = s.keys.VerifySignature(ctx, token)
	s.unfetched = errors.Unwrap(err) // only a failure to fetch has a cause
	return s.payload, err
}

// unreachable leaves out what the issuer said, since the caller may be anyone.
func unreachable(issuer string, err error) error {
	why := "its answer is not the discovery document or the keys of that issuer"
	if failed, ok := errors.AsType[*url.Error](err); ok {
		why = failed.Err.Error()
	}
	return attest.Unavailable.Errorf("the authority cannot get the keys of %s, and the token is not spent: %s", issuer, why)
}

// flatten adds an object's strings, numbers and booleans to claims as text. A
// member of a member is named with a slash between the two.
func flatten(claims map[string]string, prefix string, object jsontext.Value) error {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(object, &members); err != nil {
		return attest.BadInput.Errorf("the token's claims are not a JSON object")
	}
	for name, value := range members {
		switch _, taken := claims[prefix+name]; {
		case value.Kind() == '{':
			if err := flatten(claims, prefix+name+"/", value); err != nil {
				return err
			}
		case value.Kind() == '[' || value.Kind() == 'n':
		case taken:
			return attest.BadInput.Errorf("the token has two claims called %.80q", prefix+name)
		case value.Kind() == '"':
			text, _ := jsontext.AppendUnquote(nil, value) // it has been parsed
			claims[prefix+name] = string(text)
		default:
			claims[prefix+name] = string(value)
		}
	}
	return nil
}
