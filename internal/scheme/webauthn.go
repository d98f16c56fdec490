package scheme

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/internal/format"
)

// The flags that a FIDO authenticator signs.
const (
	flagTouched        = 0x01
	flagVerified       = 0x04
	flagBackupEligible = 0x08
	flagBackedUp       = 0x10
)

func (v verifier) present(flags byte) bool {
	switch v.presence {
	case "", format.PresenceTouch:
		return flags&flagTouched != 0
	case format.PresenceVerified:
		return flags&flagTouched != 0 && flags&flagVerified != 0
	}
	return false
}

func (v verifier) verifyWebAuthn(key crypto.PublicKey, message, sig []byte) bool {
	var a format.Assertion
	if json.Unmarshal(sig, &a) != nil || len(a.AuthenticatorData) < 37 {
		return false
	}
	flags := a.AuthenticatorData[32]
	return bytes.HasPrefix(a.AuthenticatorData, sum(v.rpID)) &&
		v.present(flags) &&
		(flags&flagBackedUp == 0 || flags&flagBackupEligible != 0) &&
		clientDataIs(a.ClientDataJSON, sum(message), v.origin) &&
		verifyPlain(key, slices.Concat(a.AuthenticatorData, sum(a.ClientDataJSON)), a.Signature)
}

func clientDataIs(data, challenge []byte, origin string) bool {
	var c struct {
		Type        string `json:"type"`
		Challenge   string `json:"challenge"`
		Origin      string `json:"origin"`
		CrossOrigin bool   `json:"crossOrigin"`
	}
	return json.Unmarshal(data, &c) == nil &&
		c.Type == "webauthn.get" &&
		c.Challenge == base64.RawURLEncoding.EncodeToString(challenge) &&
		c.Origin == origin && !c.CrossOrigin
}

func sum[T ~string | ~[]byte](data T) []byte {
	digest := sha256.Sum256([]byte(data))
	return digest[:]
}
