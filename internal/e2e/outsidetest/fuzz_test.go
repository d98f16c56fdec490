package outsidetest

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/feed"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/verify"
)

// Whatever is done to one file of a feed, it never hides a revocation.
func FuzzFeed(f *testing.F) {
	s := clitest.NewShop(f)
	s.Show("paid")
	id, dir := s.Approved(), s.Path("feed")
	s.Must("run", id, "-o", s.Path("packet"))
	s.Must("revoke", "bob", "--reason", "compromised", "--since", "2020-01-01T00:00:00Z")
	s.Must("journal", "publish", dir)
	packet := []byte(s.Read("packet"))
	names := slices.Concat([]string{filepath.Join(dir, feed.HeadFile)}, testenv.Must(filepath.Glob(dir+"/journal/*/*")), testenv.Must(filepath.Glob(dir+"/tile/*/*/*")))
	for i := range names {
		f.Add(uint8(i), "", uint16(0), uint16(0))
		f.Add(uint8(i), "\n", uint16(100), uint16(400))
	}
	f.Fuzz(func(t *testing.T, which uint8, patch string, at, n uint16) {
		name := names[int(which)%len(names)]
		genuine := testenv.ReadFile(t, name)
		from := int(at) % (len(genuine) + 1)
		changed := slices.Concat(genuine[:from], []byte(patch), genuine[min(from+int(n), len(genuine)):])
		write := func(data []byte) {
			if err := os.WriteFile(name, data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write(changed)
		defer write(genuine)
		var report *verify.Report
		opened, err := feed.Open(t.Context(), dir, attest.ID(s.Root))
		if err == nil {
			_, report, err = opened.Refresh(packet)
		}
		if err != nil && bytes.Equal(changed, genuine) || err == nil && report.Verdict == verify.Valid {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}
