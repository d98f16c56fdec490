package directory_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/directory"
	"github.com/countersign/countersign/revocation"
)

// agedHome returns a home whose journal is long enough to be cached.
func agedHome(t *testing.T) *clitest.Home {
	h := clitest.Init(t, "--approver", "alice")
	h.Publish("tools: [{id: Read, class: read}]\ngatedPermission: {id: files, version: 1, capabilities: [Read]}\n")
	h.Crowd("actor", format.RoleActor, 6)
	h.Age(3)
	return h
}

var cacheFiles = []string{"home/cache/authority", "home/cache/directory"}

func readCache(h *clitest.Home) []string {
	return []string{h.Read(cacheFiles[0]), h.Read(cacheFiles[1])}
}

func writeCache(h *clitest.Home, contents []string) {
	for i, name := range cacheFiles {
		h.Write(name, contents[i])
	}
}

// answers words what a new process makes of the journal, in the authority and in a directory.
func answers(t *testing.T, h *clitest.Home) string {
	t.Helper()
	opened := h.Open()
	defer opened.Close()
	opened.ReadOnly = true
	c := testenv.Must(opened.Client(t.Context(), nil))
	view, err := c.Directory.Sync(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	roster := testenv.Must(c.Authority.Roster(t.Context()))
	lines := []string{fmt.Sprint(view.Tip, view.Keys(), view.Restores, roster.Tip)}
	for e := range roster.Statements.All() {
		lines = append(lines, fmt.Sprint(e.ID(), roster.Stands(e, 0), view.Stands(e, math.MaxInt64), view.Find(e.ID()) != nil))
	}
	for _, key := range view.Keys() {
		if cert, err := view.Certificate(key, format.At(h.Now())); err != nil {
			lines = append(lines, err.Error())
		} else {
			lines = append(lines, string(cert.ID()))
		}
	}
	for _, b := range view.InForce() {
		lines = append(lines, string(b.ID()))
	}
	return strings.Join(lines, "\n")
}

func TestACacheChangesNoAnswer(t *testing.T) {
	t.Parallel()
	h, stranger := agedHome(t), agedHome(t)
	answers(t, h)
	answers(t, stranger)
	stale := readCache(h)

	// A copy of the home goes another way, for as many entries as the home itself.
	fork := clitest.New(t)
	if err := os.CopyFS(fork.Dir, os.DirFS(h.Dir)); err != nil {
		t.Fatal(err)
	}
	for _, key := range testenv.Must(filepath.Glob(fork.Path("home/keys/*.key"))) {
		if err := os.Chmod(key, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	fork.Advance(3 * clitest.RenewalPeriod)
	for home, name := range map[*clitest.Home]string{h: "actor-1", fork: "actor-2"} {
		home.Must("revoke", name, "--reason", "retired")
		home.Age(1)
		answers(t, home)
	}
	current := readCache(h)
	h.Advance(4 * 24 * time.Hour)
	rebuilt := func() []string {
		writeCache(h, []string{"", ""})
		answers(t, h)
		return readCache(h)
	}
	ahead := rebuilt()
	h.Advance(-4 * 24 * time.Hour)

	if err := os.RemoveAll(h.Path("home/cache")); err != nil {
		t.Fatal(err)
	}
	want := answers(t, h)
	if !strings.Contains(want, "actor-1 was revoked") {
		t.Fatalf("the revocation is not among the answers:\n%s", want)
	}
	changed := func(change func(string) string) []string { return []string{change(current[0]), change(current[1])} }
	revoked := format.PrincipalID("actor-1")
	for name, contents := range map[string][]string{
		"current":            current,
		"stale":              stale,
		"of a fork":          readCache(fork),
		"of another root":    readCache(stranger),
		"from a wrong clock": ahead,
		"exchanged":          {current[1], current[0]},
		"empty":              {"", ""},
		"cut short":          changed(func(s string) string { return s[:len(s)/2] }),
		"damaged": changed(func(s string) string {
			return strings.ReplaceAll(s, string(revoked), string(format.PrincipalID("actor-3")))
		}),
	} {
		if name != "current" && slices.Equal(contents, current) {
			t.Fatalf("the cache that is %s is the current one", name)
		}
		writeCache(h, contents)
		if got := answers(t, h); got != want {
			t.Errorf("with a cache that is %s:\n%s\nwant:\n%s", name, got, want)
		}
	}
}

func TestTheNextCommandSeesARevocation(t *testing.T) {
	t.Parallel()
	h := agedHome(t)
	propose := []string{"propose", "Read", "--as", "agent"}
	h.Must(propose...)
	before := readCache(h)
	h.Must("revoke", "agent", "--reason", "retired")
	h.Fails(1, attest.Revoked, propose...)
	if !slices.Equal(readCache(h), before) {
		t.Error("the commands did not go on from the snapshots")
	}
}

func TestADirectoryFetchesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	h := agedHome(t)
	authority := testenv.Must(h.Open().Authority(t.Context(), nil))
	var asked []int64
	sync := func() *directory.View {
		asked = nil
		d := directory.New(attest.ID(h.Root), sourceFunc(func(ctx context.Context, n int64) (*attest.Set, error) {
			asked = append(asked, n)
			return authority.Journal(ctx, n)
		}), h.Now)
		return testenv.Must(d.Remember(h.Path("seen"), directory.Insist).StartFrom(directory.NewCache(h.Path("snapshot"))).Sync(t.Context()))
	}
	saved := sync().Tip.Length
	// What is remembered must stay a whole journal, even if its file was lost.
	for i, want := range [][]int64{{saved - 1}, {saved - 1, 0}} {
		h.Must("revoke", fmt.Sprintf("actor-%d", i), "--reason", "retired")
		view := sync()
		if !slices.Equal(asked, want) {
			t.Errorf("it asked for what follows %v entries, want %v", asked, want)
		}
		remembered, err := revocation.Open(attest.ID(h.Root), testenv.Must(directory.Recall(h.Path("seen")))[0])
		if err != nil || remembered.Head().ID() != view.Head().ID() {
			t.Fatalf("the newest journal was not remembered: %v", err)
		}
		if err := os.Remove(h.Path("seen")); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAReaderWritesOnlyTheCache(t *testing.T) {
	t.Parallel()
	h := agedHome(t)
	if err := os.RemoveAll(h.Path("home/cache")); err != nil {
		t.Fatal(err)
	}
	files := func() map[string]string {
		all := map[string]string{}
		for _, path := range testenv.Must(filepath.Glob(h.Path("home/*"))) {
			if data, err := os.ReadFile(path); err == nil {
				all[path] = string(data)
			}
		}
		return all
	}
	h.Advance(clitest.RenewalPeriod)
	before := files()
	h.Must("pending")
	if !maps.Equal(files(), before) {
		t.Error("pending changed the home")
	}
	if slices.Contains(readCache(h), "") {
		t.Error("pending left no snapshot")
	}
}
