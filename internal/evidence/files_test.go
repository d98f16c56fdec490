package evidence_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/keys"
	"github.com/countersign/countersign/verify"
)

// A shelf is a pipeline that publishes sets, to a server that counts each write.
type shelf struct {
	*pipeline
	dist string

	mu     sync.Mutex
	puts   map[string]int
	faults map[string]func(http.ResponseWriter) // each answers one write in the server's place
}

func newShelf(t *testing.T) *shelf {
	s := &shelf{pipeline: newPipeline(t), puts: map[string]int{}, faults: map[string]func(http.ResponseWriter){}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.Write("home/config.yaml", strings.ReplaceAll(s.Read("home/config.yaml"), s.url, server.URL))
	s.url, s.dist = server.URL, mkdir(t, s.Path("dist"))
	s.Publish(`schema_version: 1
tools:
  - id: publish
    class: outward
    target:
      kind: http
      write: {method: PUT, url: "` + s.url + `/${version}/${artifact_name}", body: "${artifact_bytes}"}
      read: {url: "` + s.url + `/${version}/${artifact_name}", fields: {artifact: sha256}}
    effect_key: [version]
evidence:
  - {id: provenance, predicate_type: "` + slsa + `", signer: builder}
gatedPermission:
  id: sets
  version: 1
  capabilities: [publish]
  preconditions: {evidence: [provenance]}
  gate: {mode: accountable-human, threshold: 1, decisions: exact}
`)
	mkdir(t, s.Path("dist/linux"))
	for _, name := range []string{"a.tgz", "B 2.tgz", "linux/c.tgz"} {
		s.Write("dist/"+name, name)
	}
	return s
}

func (s *shelf) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	fault := s.faults[r.RequestURI]
	if r.Method == http.MethodPut {
		s.puts[r.RequestURI]++
		delete(s.faults, r.RequestURI)
	}
	s.mu.Unlock()
	if fault == nil || r.Method != http.MethodPut {
		s.pipeline.ServeHTTP(w, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	fault(w)
}

func (s *shelf) fail(path string, fault func(http.ResponseWriter)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[path] = fault
}

func (s *shelf) wantPuts(version string, a, b, c int) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.puts[version+"/a.tgz"] != a || s.puts[version+"/B%202.tgz"] != b || s.puts[version+"/linux/c.tgz"] != c {
		s.t.Fatalf("the writes are %v", s.puts)
	}
}

func (s *shelf) ask(version string, more ...string) string {
	s.t.Helper()
	return s.Must(append([]string{"propose", "publish", "--arg", "version=" + version}, more...)...)
}

func (s *shelf) approved(version string, more ...string) string {
	s.t.Helper()
	id := s.ask(version, append(more, "--artifact", s.dist)...)
	s.Must("approve", id, "--as", "alice", "--yes")
	return id
}

// wantFiles checks an action's verdict, and what its packet says of each file.
func (s *shelf) wantFiles(id string, verdict verify.Verdict, outcomes string) {
	s.t.Helper()
	packet := s.Path(id[len(id)-8:])
	s.Must("export", id, "-o", packet)
	var r verify.Report
	must(s.t, json.Unmarshal([]byte(s.Run("verify", packet, "--root", s.Root, "--json").Stdout), &r))
	var got []string
	for _, f := range r.Action.Files {
		got = append(got, f.Outcome)
	}
	if r.Verdict != verdict || strings.Join(got, " ") != outcomes {
		s.t.Fatalf("it is %s (%s), with files %v", r.Verdict, r.Message, got)
	}
}

func (s *shelf) audit(exit int) {
	s.t.Helper()
	s.Must("export", "--dir", s.Path("export"))
	if r := s.Run("audit", s.Path("export"), "--root", s.Root); r.Exit != exit {
		s.t.Errorf("the audit: %+v", r)
	}
}

// wantEveryOriginalNeeded checks that an audit does not take the issuer's word that each file is covered.
func (s *shelf) wantEveryOriginalNeeded(packet string) {
	set := parse(s.t, packet)
	roots, err := keys.OpenRoots(attest.ID(s.Root), set)
	must(s.t, err)
	c, err := chain.OpenReceipt(roots, set, signed.OfKind(set, format.KindReceipt)[0].ID())
	must(s.t, err)
	originals := cited.Originals{File: func(id attest.ID) []byte {
		paths, _ := filepath.Glob(s.Path("export/evidence/" + id.Hex() + "*"))
		return testenv.ReadFile(s.t, paths...)
	}}
	must(s.t, originals.Recheck(c))
	c.Evidence = c.Evidence[1:]
	if err := originals.Recheck(c); attest.ReasonOf(err) != attest.EvidenceMissing {
		s.t.Errorf("with a file uncovered: %v", err)
	}
}

func TestOneApprovalPublishesASet(t *testing.T) {
	t.Parallel()
	s := newShelf(t)
	id := s.ask("v1", "--artifact", s.dist)
	s.Says(0, []string{"show", id}, "linux/c.tgz 11 "+string(format.Sum([]byte("linux/c.tgz"))), "3 files of 23 bytes")
	s.Must("approve", id, "--as", "alice", "--yes")
	s.attest("builder", s.Path("dist/a.tgz"))
	s.attest("builder", s.Path("dist/B 2.tgz"))
	s.Says(3, []string{"run", id}, "about the file linux/c.tgz")
	s.attest("builder", s.Path("dist/linux"))

	s.Write("dist/linux/c.tgz", "linux/C.tgz")
	s.Fails(1, attest.ArtifactMismatch, "run", id)
	s.wantPuts("/v1", 0, 0, 0)
	s.Write("dist/linux/c.tgz", "linux/c.tgz")
	packet := s.Path("packet")
	s.Must("run", id, "-o", packet)
	s.wantPuts("/v1", 1, 1, 1)

	s.verdict(0, "", "verify", packet, "--artifact", s.dist)
	s.verdict(0, "", "verify", packet, "--artifact", s.Path("dist/a.tgz"), "--artifact", s.Path("dist/linux/c.tgz"))
	s.verdict(1, attest.ArtifactMismatch, "verify", packet, "--artifact", s.Path("dist/a.tgz"), "--artifact", s.app)
	s.audit(0)
	s.wantEveryOriginalNeeded(packet)

	s.Fails(1, attest.EffectKeyTaken, "propose", "publish", "--arg", "version=v1", "--artifact", s.Write("A.TGZ", "a.tgz"))
	s.Says(2, []string{"propose", "publish", "--arg", "version=v2", "--artifact", s.dist, "--artifact", s.Path("A.TGZ")}, "collide")
	s.Write("dist/extra", "extra")
	s.verdict(1, attest.ArtifactMismatch, "verify", packet, "--artifact", s.dist)
}

func TestANewActionPublishesTheRest(t *testing.T) {
	t.Parallel()
	s := newShelf(t)
	s.attest("builder", s.dist)

	s.fail("/v1/B%202.tgz", func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) })
	half := s.approved("v1")
	s.Says(4, []string{"run", half}, "1 of the 3 files")
	s.wantFiles(half, verify.Unconfirmed, "confirmed failed failed")
	s.Must("recover") // nothing of it is in doubt
	s.Fails(1, attest.EffectKeyTaken, "propose", "publish", "--arg", "version=v1", "--artifact", s.dist)
	rest := s.approved("v1", "--rest-of", half)
	s.Must("run", rest)
	s.wantFiles(rest, verify.Valid, "confirmed confirmed")
	s.wantPuts("/v1", 1, 2, 1)

	// The gateway dies while its second file is on the way.
	crashed := s.approved("v2")
	gateway, started := s.Command("run", crashed), make(chan struct{})
	s.fail("/v2/B%202.tgz", func(http.ResponseWriter) {
		<-started
		_ = gateway.Process.Kill()
		panic(http.ErrAbortHandler)
	})
	must(t, gateway.Start())
	close(started)
	if gateway.Wait() == nil {
		t.Fatal("it lived")
	}
	s.Run("recover")
	s.wantFiles(crashed, verify.Unconfirmed, "confirmed unresolved failed")
	s.Fails(1, attest.EffectKeyTaken, "propose", "publish", "--arg", "version=v2", "--artifact", s.Path("dist/B 2.tgz"))
	s.Must("run", s.approved("v2", "--rest-of", crashed))
	s.wantPuts("/v2", 1, 1, 1)

	// A release frees the file in doubt, and not the one that landed.
	s.Must("release", crashed, "--as", "alice", "--reason", "it never arrived", "--yes")
	s.Fails(1, attest.EffectKeyTaken, "propose", "publish", "--arg", "version=v2", "--artifact", s.Path("dist/a.tgz"))
	last := s.ask("v2", "--artifact", s.Path("dist/B 2.tgz"))
	s.Must("approve", last, "--as", "alice", "--yes")
	s.Must("run", last)
	s.wantPuts("/v2", 1, 2, 1)
	s.audit(4)
}

func TestAFolderIsAttestedWithItsLinks(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("links take a privilege there")
	}
	p := newPipeline(t)
	dist, link := mkdir(t, p.Path("dist")), p.Path("dist/current")
	p.Write("dist/a", "a")
	must(t, os.Symlink("nowhere", link))
	each, whole := p.Path("each"), p.Path("whole")
	p.Must("attest", dist, "--type", "slsa", "--as", "builder", "-o", each)
	p.Must("attest", dist, "--dir-hash", "--type", "slsa", "--as", "builder", "-o", whole)
	for _, file := range []string{each, whole} {
		p.verdict(0, "", "attest", "verify", file, "--artifact", dist)
	}
	must(t, os.Remove(link))
	must(t, os.Symlink(".", link))
	for _, file := range []string{each, whole} {
		p.verdict(1, attest.ArtifactMismatch, "attest", "verify", file, "--artifact", dist)
	}
}
