package evidence_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/verify"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const (
	example = "../../examples/release"
	slsa    = "https://slsa.dev/provenance/v1"
)

// A pipeline is a home under a policy for one file, with a download server.
type pipeline struct {
	*clitest.Home
	t         *testing.T
	url       string
	downloads sync.Map // by path
	corrupt   bool     // the server stores something else than it was sent
	app       string   // a file to publish
}

func newPipeline(t *testing.T, scheme ...string) *pipeline {
	t.Helper()
	p := newSite(t, scheme...)
	for _, name := range []string{"builder", "stranger"} {
		p.Must(append([]string{"key", "new", name, "--role", "actor"}, scheme...)...)
	}
	p.policy()
	return p
}

// newSite returns a pipeline that has no policy and no builder yet.
func newSite(t *testing.T, scheme ...string) *pipeline {
	t.Helper()
	p := &pipeline{Home: clitest.Init(t, append([]string{"--approver", "alice"}, scheme...)...), t: t}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url, p.app = server.URL, p.Write("app.tar.gz", "the first build\n")
	config, _, _ := strings.Cut(p.Read("home/config.yaml"), "targets:")
	p.Write("home/config.yaml", config+"targets:\n  http:\n    - url: "+p.url+"\n  artifacts: ['"+p.Path("")+"']\n")
	return p
}

// policy publishes that, with pairs of old and new text.
func (p *pipeline) policy(edits ...string) {
	p.t.Helper()
	if len(edits) > 0 {
		edits = append(edits, "  version: 1\n", "  version: v"+format.Nonce()+"\n")
	}
	edits = append(edits, "https://downloads.example.com", p.url)
	p.Publish(strings.NewReplacer(edits...).Replace(string(testenv.ReadFile(p.t, "testdata", "policy.yaml"))))
}

func (p *pipeline) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut {
		body, _ := io.ReadAll(r.Body)
		if p.corrupt {
			body = append(body, '!')
		}
		p.downloads.Store(r.URL.Path, string(body))
	} else if body, ok := p.downloads.Load(r.URL.Path); ok {
		_, _ = io.WriteString(w, body.(string))
	} else {
		http.NotFound(w, r)
	}
}

// published returns what the server holds for a version.
func (p *pipeline) published(version string) string {
	body, _ := p.downloads.Load("/app/app-" + version + ".tar.gz")
	text, _ := body.(string)
	return text
}

// attest returns the file of an attestation of provenance.
func (p *pipeline) attest(signer, file string) string {
	p.t.Helper()
	out := p.Path(format.Nonce() + ".intoto.jsonl")
	p.Must("attest", file, "--type", "slsa", "--as", signer, "-o", out)
	return out
}

func (p *pipeline) propose(version, file string) string {
	p.t.Helper()
	return p.Must("propose", "release.publish", "--arg", "version="+version, "--artifact", file)
}

// approved returns an action that lacks nothing but evidence.
func (p *pipeline) approved(version, file string) string {
	p.t.Helper()
	id := p.propose(version, file)
	p.Must("approve", id, "--as", "alice", "--yes")
	return id
}

func (p *pipeline) held(id string) {
	p.t.Helper()
	p.Fails(3, attest.EvidenceMissing, "run", id)
}

// run returns the packet of an action that must be confirmed.
func (p *pipeline) run(id string) string {
	p.t.Helper()
	packet := p.Path(attest.ID(id).Short() + ".intoto.jsonl")
	p.Must("run", id, "-o", packet)
	return packet
}

func (p *pipeline) release() (packet string) {
	p.t.Helper()
	p.attest("builder", p.app)
	return p.run(p.approved("v1", p.app))
}

// verdict runs verify or attest verify against the pin.
func (p *pipeline) verdict(exit int, reason attest.Reason, args ...string) (r verify.Report) {
	p.t.Helper()
	if got := p.JSON(&r, append(args, "--root", p.Root)...); got != exit || r.Reason != reason {
		p.t.Fatalf("%q exited with %d, %q (%s); want %d, %q", args, got, r.Reason, r.Message, exit, reason)
	}
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(testenv.ReadFile(t, path))
}

func mkdir(t *testing.T, path string) string {
	t.Helper()
	must(t, os.MkdirAll(path, 0o700))
	return path
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
