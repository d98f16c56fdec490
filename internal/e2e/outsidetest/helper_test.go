package outsidetest

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// A shop pays orders on the approvals of alice and bob.
type shop struct {
	*clitest.Home
	t *testing.T
}

func newShop(t *testing.T) shop {
	t.Parallel()
	s := clitest.NewShop(t)
	s.Show("paid")
	return shop{s.Home, t}
}

func (s shop) approved(order string) string {
	s.t.Helper()
	id := s.Must("propose", "pay", "--arg", "order="+order)
	s.Must("approve", id, "--as", "alice", "--yes")
	s.Must("approve", id, "--as", "bob", "--yes")
	return id
}

// pay returns the path of a payment's packet.
func (s shop) pay(order string, flags ...string) string {
	s.t.Helper()
	s.Must(append([]string{"run", s.approved(order), "-o", s.Path(order)}, flags...)...)
	return s.Path(order)
}

func (s shop) publish() string {
	s.t.Helper()
	s.Must("journal", "publish", s.Path("feed"))
	return s.Path("feed")
}

// twin returns a copy of the home, with every key, that goes its own way from here.
func (s shop) twin() shop {
	s.t.Helper()
	twin := shop{clitest.New(s.t), s.t}
	twin.Root = s.Root
	copyTree(s.t, s.Dir, twin.Dir)
	return twin
}

func copyTree(t *testing.T, from, to string) {
	t.Helper()
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
	if err := filepath.WalkDir(to, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) }); err != nil {
		t.Fatal(err)
	}
}

// refuses checks that refresh gives a reason, and leaves the file as it was.
func (s shop) refuses(exit int, reason attest.Reason, packet, feed string, flags ...string) {
	s.t.Helper()
	before := testenv.ReadFile(s.t, packet)
	s.Fails(exit, reason, append([]string{"refresh", packet, "--from", feed, "--root", s.Root}, flags...)...)
	if string(testenv.ReadFile(s.t, packet)) != string(before) {
		s.t.Error("the file was changed")
	}
}

// files returns the content of each file in a folder.
func files(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all[name] = string(testenv.ReadFile(t, dir, name))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return all
}
