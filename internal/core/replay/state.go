package replay

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/countersign/countersign/internal/format"
)

// A State is a rules.State that is kept small, since a log leaves several values
// for every action: it holds keys by their hash, and ids as bytes.
type State struct {
	// The salt is secret, so the log's author cannot search for keys whose slots collide.
	salt string
	// A slot is in at most one map. Most values are one id, and the garbage
	// collector need not look into the map that holds those.
	ids   map[slot][sha256.Size]byte
	texts map[slot]string
}

type slot [16]byte

// NewState returns an empty state.
func NewState() *State {
	return &State{salt: format.Nonce(), ids: map[slot][sha256.Size]byte{}, texts: map[slot]string{}}
}

const (
	idPrefix = "sha256:"
	idDigits = 2 * sha256.Size
	idLength = len(idPrefix) + idDigits

	// Values are UTF-8, which never holds these bytes.
	packed = 0xff // stands before an id's bytes
	ownID  = 0xfe // stands for the id with which the value's key ends
)

func (s *State) slot(key string) slot {
	sum := sha256.Sum256(append(append(make([]byte, 0, 256), s.salt...), key...))
	return slot(sum[:len(slot{})])
}

func beginsWithID(s string) bool {
	return len(s) >= idLength && strings.HasPrefix(s, idPrefix) && format.IsHex(s[len(idPrefix):idLength])
}

// Get implements rules.State.
func (s *State) Get(key string) string {
	at := s.slot(key)
	if small, found := s.texts[at]; found {
		return unpack(key, small)
	}
	if digest, found := s.ids[at]; found {
		return string(format.FromDigest(digest[:]))
	}
	return ""
}

// Set implements rules.State.
func (s *State) Set(key, value string) {
	at := s.slot(key)
	switch {
	case value == "":
		delete(s.texts, at)
		delete(s.ids, at)
	case len(value) == idLength && beginsWithID(value):
		delete(s.texts, at)
		s.ids[at] = digest(format.ID(value))
	default:
		delete(s.ids, at)
		s.texts[at] = pack(key, value)
	}
}

func pack(key, value string) string {
	small := make([]byte, 0, 1024)
	for {
		i := strings.Index(value, idPrefix)
		if i < 0 {
			return string(append(small, value...))
		}
		small, value = append(small, value[:i]...), value[i:]
		switch {
		case !beginsWithID(value):
			small, value = append(small, idPrefix...), value[len(idPrefix):]
		case strings.HasSuffix(key, value[:idLength]):
			small, value = append(small, ownID), value[idLength:]
		default:
			id := digest(format.ID(value[:idLength]))
			small, value = append(append(small, packed), id[:]...), value[idLength:]
		}
	}
}

func unpack(key, small string) string {
	value := make([]byte, 0, 2048)
	for i := 0; i < len(small); i++ {
		switch small[i] {
		case ownID:
			value = append(value, key[len(key)-idLength:]...)
		case packed:
			value = hex.AppendEncode(append(value, idPrefix...), []byte(small[i+1:i+1+sha256.Size]))
			i += sha256.Size
		default:
			value = append(value, small[i])
		}
	}
	return string(value)
}
