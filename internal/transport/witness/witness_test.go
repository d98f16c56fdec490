package witness

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/countersign/countersign/internal/core/notes"
	"github.com/countersign/countersign/internal/format"
)

// Whatever a witness answers, only its signature on this checkpoint is kept.
func FuzzReply(f *testing.F) {
	private, now := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), time.Unix(1_800_000_000, 0)
	key := notes.Key{Name: "example.com/w1", Type: notes.WitnessKey, Public: [32]byte(private.Public().(ed25519.PublicKey))}
	log := format.Checkpoint{Origin: "example.com/log", Size: 3}
	genuine := slices.Concat(key.ID(), binary.BigEndian.AppendUint64(nil, 1_800_000_000),
		ed25519.Sign(private, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", now.Unix(), log)))
	line := "— " + key.Name + " " + base64.StdEncoding.EncodeToString(genuine) + "\n"
	f.Add(line)
	f.Add("— example.com/w2 AAAA\r\n" + line[:40])
	c := &Client{key: key, now: func() time.Time { return now }}
	f.Fuzz(func(t *testing.T, reply string) {
		if got, err := c.signatureIn(reply, log); err == nil && !bytes.Equal(got.Signature, genuine) {
			t.Errorf("it kept %x", got.Signature)
		}
		if _, err := c.signatureIn(reply+"\n"+line, log); err != nil {
			t.Errorf("other lines hide the signature: %v", err)
		}
		if said := refusal(http.StatusBadGateway, reply).Error(); strings.ContainsFunc(said, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			t.Errorf("it says %q", said)
		}
	})
}
