package replay

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/countersign/countersign/internal/format"
)

// State is a rules.State that is kept small, since a log leaves several values
// for every action: it holds keys by their hash, and ids as bytes.
type State map[[sha256.Size]byte]string

const (
	idPrefix = "sha256:"
	idDigits = 2 * sha256.Size
	// packed stands before an id's bytes. Values are UTF-8, which never holds it.
	packed = "\xff"
)

// Get implements rules.State.
func (s State) Get(key string) string {
	before, rest, found := strings.Cut(s[sha256.Sum256([]byte(key))], packed)
	if !found {
		return before
	}
	value := append(make([]byte, 0, 512), before...)
	for found {
		value = hex.AppendEncode(append(value, idPrefix...), []byte(rest[:sha256.Size]))
		before, rest, found = strings.Cut(rest[sha256.Size:], packed)
		value = append(value, before...)
	}
	return string(value)
}

// Set implements rules.State.
func (s State) Set(key, value string) {
	hash := sha256.Sum256([]byte(key))
	if value == "" {
		delete(s, hash)
		return
	}
	small := make([]byte, 0, 512)
	for {
		before, rest, found := strings.Cut(value, idPrefix)
		switch small = append(small, before...); {
		case !found:
			s[hash] = string(small)
			return
		case len(rest) >= idDigits && format.IsHex(rest[:idDigits]):
			small, _ = hex.AppendDecode(append(small, packed...), []byte(rest[:idDigits])) // it is hex
			value = rest[idDigits:]
		default:
			small, value = append(small, idPrefix...), rest
		}
	}
}
