package journal_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A snapshot that was changed is refused. Even with its checksum mended, it is safe to use.
func FuzzSnapshot(f *testing.F) {
	f.Add([]byte("2"), uint16(29))
	f.Add([]byte{0xff, 0xff}, uint16(700))
	f.Fuzz(func(t *testing.T, patch []byte, at uint16) {
		s := begin(t)
		own := s.certificate("own", 1)
		s.publish(own)
		s.add(format.Entry{Op: format.OpRevoke, Target: id("other")})
		genuine := testenv.Must(testenv.Must(journal.SummarizeAt(&s.Index, s.roster, s.roots, start)).MarshalBinary())
		if x := testenv.Must(journal.ParseSnapshot(genuine)).Index(); x.TipAt(journal.Now) != s.TipAt(journal.Now) || x.Revocation(id("other")) == nil {
			t.Fatal("the snapshot is not of its journal")
		}
		data, end := bytes.Clone(genuine), len(genuine)-crc32.Size
		copy(data[int(at)%end:end], patch)
		if _, err := journal.ParseSnapshot(data); err == nil && len(patch) <= crc32.Size && !bytes.Equal(data, genuine) {
			t.Error("the change went unnoticed")
		}
		binary.BigEndian.PutUint32(data[end:], crc32.ChecksumIEEE(data[:end]))
		snapshot, err := journal.ParseSnapshot(data)
		if err != nil {
			return
		}
		if roster, err := snapshot.RosterAt(start); err == nil {
			for _, c := range roster.Holders(s.roots, snapshot.Index(), format.RoleGateway, start) {
				if c.ID() != own.ID() {
					t.Errorf("it yields the certificate %s, which the root never signed", c.ID())
				}
			}
		}
	})
}
