// Package notes reads the keys and the signatures of C2SP signed notes, as a
// log and its witnesses make them.
package notes

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/countersign/countersign/internal/format"
)

// The types of key.
const (
	LogKey     = 1 // signs a note's text
	WitnessKey = 4 // signs the text with a time, as cosignature/v1
)

// A Key is an Ed25519 key under a name.
type Key struct {
	Name   string
	Type   byte
	Public [ed25519.PublicKeySize]byte
}

// ParseKey reads a verifier key, which must be of a type.
func ParseKey(text string, keyType byte) (Key, error) {
	parts := strings.SplitN(text, "+", 3)
	if len(parts) != 3 || parts[0] == "" || strings.ContainsFunc(parts[0], func(r rune) bool { return r < '!' || r > '~' }) {
		return Key{}, errors.New("a key is written NAME+ID+BASE64, as its owner's program prints it")
	}
	data, _ := base64.StdEncoding.DecodeString(parts[2])
	if len(data) != 1+ed25519.PublicKeySize || data[0] != keyType {
		return Key{}, fmt.Errorf("the key of %.80s should be an Ed25519 key of the type %d", parts[0], keyType)
	}
	k := Key{parts[0], keyType, [ed25519.PublicKeySize]byte(data[1:])}
	if k.String() != text {
		return Key{}, fmt.Errorf("the key of %.80s does not fit its id: copy it again, whole", parts[0])
	}
	return k, nil
}

// KeyOf returns the key that a certificate gives a log, if it gives one.
func KeyOf(c *format.Certificate) (_ Key, ok bool) {
	if c.Role != format.RoleLog || c.Key.Scheme != format.SchemeEd25519 {
		return Key{}, false
	}
	return Key{c.Principal, LogKey, [ed25519.PublicKeySize]byte(c.Key.Public[len(c.Key.Public)-ed25519.PublicKeySize:])}, true
}

func (k Key) typed() []byte { return append([]byte{k.Type}, k.Public[:]...) }

// ID returns the bytes with which each of the key's signatures begins.
func (k Key) ID() []byte {
	sum := sha256.Sum256(append([]byte(k.Name+"\n"), k.typed()...))
	return sum[:4]
}

// String returns what [ParseKey] reads.
func (k Key) String() string {
	return fmt.Sprintf("%s+%x+%s", k.Name, k.ID(), base64.StdEncoding.EncodeToString(k.typed()))
}

// Cosigned returns when a witness says that it saw a text, or 0 if the signature is not its own.
func (k Key) Cosigned(text string, signature []byte) format.Time {
	rest, ours := bytes.CutPrefix(signature, k.ID())
	if !ours || len(rest) != 8+ed25519.SignatureSize {
		return 0
	}
	at := binary.BigEndian.Uint64(rest)
	if at > uint64(format.Never) || !ed25519.Verify(k.Public[:], fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", at, text), rest[8:]) {
		return 0
	}
	return format.Time(at)
}

// Note returns a checkpoint as a signed note, with the log's signature and the witnesses'.
func Note(log format.Checkpoint, key Key, c *format.Cosigned) []byte {
	note := []byte(log.String() + "\n")
	own := format.Cosignature{Name: key.Name, Signature: append(key.ID(), c.Signature...)}
	for _, s := range append([]format.Cosignature{own}, c.Cosignatures...) {
		note = fmt.Appendf(note, "— %s %s\n", s.Name, base64.StdEncoding.EncodeToString(s.Signature))
	}
	return note
}
