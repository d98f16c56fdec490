package wire

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

const authScheme = "Countersign "

// What a key signs here starts with one of these. A statement's signature is
// over bytes that start with "DSSEv1", so neither can pass for the other.
const (
	requestContext = "countersign request v1\n"
	sessionContext = "countersign session v1\n"
)

// MaxSession is the longest that a [Session] lasts.
const MaxSession = time.Hour

// Claims are what the sender of one request signs.
type Claims struct {
	Key      attest.ID   `json:"key"`
	Root     attest.ID   `json:"root"`     // the sender's pin
	Audience string      `json:"audience"` // see [Audience]
	Route    string      `json:"route"`    // see [Route.Pattern]
	Body     attest.ID   `json:"body"`     // its digest
	Time     format.Time `json:"time"`
	Nonce    string      `json:"nonce"`
}

// Audience names the one service that may answer a request. A deployment has
// one authority, which needs no principal.
func Audience(service, principal string) string {
	if service == Authority {
		return service
	}
	return service + ":" + principal
}

// A delegation lets a session's key sign requests for a certified key.
type delegation struct {
	Key      attest.ID   `json:"key"`
	Root     attest.ID   `json:"root"`
	Delegate format.Key  `json:"delegate"`
	NotAfter format.Time `json:"notAfter"`
}

// seal returns v and its signature, as two words of base64 with a dot between.
func seal(context string, v any, key attest.Signer) (string, error) {
	payload, err := json.Marshal(v)
	if err != nil {
		return "", err
	}
	signature, err := key.Sign(append([]byte(context), payload...))
	return base64.RawURLEncoding.EncodeToString(payload) + "." + base64.RawURLEncoding.EncodeToString(signature), err
}

// A sealed is a message and a signature that has yet to be checked.
type sealed struct{ message, signature []byte }

func unseal(context string, words []string, v any) (s sealed, ok bool) {
	payload, err := base64.RawURLEncoding.DecodeString(words[0])
	if err != nil || json.Unmarshal(payload, v, json.RejectUnknownMembers(true)) != nil {
		return s, false
	}
	s.message = append([]byte(context), payload...)
	s.signature, err = base64.RawURLEncoding.DecodeString(words[1])
	return s, err == nil
}

// by reports whether the holder of key signed. That is all that is asked, so
// it may be in a plain or an SSH signature, whichever the certificate names.
func (s sealed) by(key format.Key) bool {
	forms := []format.Key{key}
	for _, name := range []string{format.SchemeEd25519, format.SchemeP256, format.SchemeSSH} {
		forms = append(forms, format.Key{Scheme: name, Public: key.Public})
	}
	return slices.ContainsFunc(forms, func(k format.Key) bool { return scheme.Verifier(k, "").Verify(s.message, s.signature) })
}

// Authorization returns the value of that header for a request with these claims.
func Authorization(c Claims, key attest.Signer) (string, error) {
	c.Key = key.KeyID()
	var proof string
	if s, ok := key.(*Session); ok {
		delegate, delegation, err := s.open(c.Root, c.Time)
		if err != nil {
			return "", err
		}
		key, proof = delegate, "."+delegation
	}
	request, err := seal(requestContext, c, key)
	return authScheme + request + proof, err
}

// A Credential is an Authorization header. Nothing in it is to be believed
// before [Credential.Verify] has passed.
type Credential struct {
	Claims
	request    sealed
	session    sealed
	delegation *delegation
}

// ParseCredential reads an Authorization header.
func ParseCredential(header string) (*Credential, error) {
	c := new(Credential)
	token, ok := strings.CutPrefix(header, authScheme)
	words := strings.Split(token, ".")
	if ok = ok && (len(words) == 2 || len(words) == 4); ok {
		c.request, ok = unseal(requestContext, words, &c.Claims)
	}
	if ok && len(words) == 4 {
		c.delegation = new(delegation)
		c.session, ok = unseal(sessionContext, words[2:], c.delegation)
	}
	if !ok || c.Key == "" || c.Root == "" || !format.IsName(c.Nonce) {
		return nil, attest.SignatureInvalid.Errorf("the request is not signed: it needs a Countersign Authorization header")
	}
	return c, nil
}

// Verify checks that key signed the request, for this service, route and time.
// The body and the nonce are for the caller to check.
func (c *Credential) Verify(key format.Key, audience string, route *Route, now format.Time) error {
	if d := c.delegation; d != nil {
		if !c.session.by(key) || d.Key != c.Key || d.Root != c.Root {
			return attest.SignatureInvalid.Errorf("the session was not opened by the key that the request names")
		}
		if now >= d.NotAfter || d.NotAfter > now.Add(MaxSession+format.Skew) {
			return attest.SignatureInvalid.Errorf("the session has ended, or lasts more than %v: check the clock, and try again", MaxSession)
		}
		key = d.Delegate
	}
	switch {
	case !c.request.by(key):
		return attest.SignatureInvalid.Errorf("the request is not signed by the key that it names")
	case c.Audience != audience || c.Route != route.Pattern():
		return attest.SignatureInvalid.Errorf("the request was signed for %.80q at %.80q, and this is %q at %q", c.Route, c.Audience, route.Pattern(), audience)
	case c.Time < now.Add(-format.Skew) || c.Time > now.Add(format.Skew):
		return attest.SignatureInvalid.Errorf("the request is dated %s and the service's clock says %s: set the clocks within %v of each other", c.Time, now, format.Skew)
	}
	return nil
}
