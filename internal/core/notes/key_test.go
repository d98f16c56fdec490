package notes_test

import (
	"encoding/binary"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/countersign/countersign/internal/core/notes"
)

// Any log's key that we take means the same to Go's own reader of signed notes.
func FuzzKey(f *testing.F) {
	f.Add(notes.Key{Name: "example.com/log", Type: notes.LogKey, Public: [32]byte{0xfb, 0xef}}.String())
	f.Add(notes.Key{Name: "example.com/w1", Type: notes.WitnessKey}.String())
	f.Fuzz(func(t *testing.T, text string) {
		key, err := notes.ParseKey(text, notes.LogKey)
		if err != nil {
			return
		}
		theirs, err := note.NewVerifier(text)
		if err != nil || theirs.Name() != key.Name || theirs.KeyHash() != binary.BigEndian.Uint32(key.ID()) {
			t.Errorf("%q: %v", text, err)
		}
	})
}
