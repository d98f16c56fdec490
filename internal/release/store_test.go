package release

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/oidctest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

var store = flag.String("store", "", "write what this release stores to a new folder of testdata/stored")

// storedPolicy goes on from examples/refund, whose binding comes last.
const storedPolicy = `  limits: [{sum: amount, max: 300, per: 24h, hard: true}]
gatedPermissions:
  - {id: merges, version: 1, capabilities: [git.merge]}
  - {id: releases, version: 1, capabilities: [publish]}
workloads:
  - id: refund-job
    version: 1
    principal: refunder
    issuer: %s
    audience: https://authority.example.com
    gitlab: {project_id: 20, namespace_id: 72, pipeline_source: push, ref_protected: true}
`

const storedTools = `tools:
  - {id: git.merge, target: {kind: git.merge, queue: true}}
  - id: publish
    effect_key: [version]
    target:
      kind: http
      write: {method: PUT, url: "%[1]s/${version}/${artifact_name}", body: "${artifact_bytes}"}
      read: {url: "%[1]s/${version}/${artifact_name}", fields: {artifact: sha256}}
`

var storedFiles = []string{"a.txt", "b.txt"} // each holds its name

func TestStore(t *testing.T) {
	if *store == "" {
		t.Skip("only a release stores anything, with -store")
	}
	dir := testenv.Must(filepath.Abs(filepath.Join("testdata", "stored", *store)))
	h, issuer := clitest.Init(t, "--approver", "alice", "--approver", "bob"), oidctest.Start(t)
	config := h.Read("home/config.yaml")
	remote, downloads := startTargets(t, h)
	example := string(testenv.ReadFile(t, "../../examples/refund/policy.yaml"))
	h.Publish(strings.Replace(example, "tools:\n", fmt.Sprintf(storedTools, downloads), 1) + fmt.Sprintf(storedPolicy, issuer.URL))
	t.Chdir(h.Path(""))

	l := label{Root: h.Root, Spent: propose(h, "ord_1"), Ready: propose(h, "ord_2"), Waiting: propose(h, "ord_3"), Refused: propose(h, "ord_4")}
	l.Merged = h.Must("propose", "git.merge", "--arg", "repo="+remote, "--arg", "base=main", "--arg", "head=feature")
	l.Published = h.Must(publish("v1")...)
	l.Called = callAsJob(t, h, issuer)
	for _, id := range []string{l.Merged, l.Published, l.Called, l.Ready} {
		h.Must("approve", id, "--as", "alice", "--yes")
	}
	h.Must("approve", l.Spent, "--as", "bob", "--yes")
	h.Must("refuse", l.Refused, "--as", "alice", "--reason", "sent twice")
	h.Must("approve", "--standing", "--as", "alice", "--actor", "agent", "--binding", "refunds", "--match", "order=ord_9*",
		"--for", "8h", "--count", "1", "--limit", "sum=amount,max=100,per=1h", "--yes")
	h.Must("run", l.Merged, "-o", "merge.intoto.jsonl")
	h.Must("run", l.Published, "-o", "files.intoto.jsonl")
	run(t, h, l.Called, "")
	run(t, h, l.Spent, "")
	h.Must("export", l.Called, "-o", "job.intoto.jsonl")
	h.Must("suspend", "publish", "--as", "alice", "--reason", "a freeze")
	h.Must("revoke", "bob", "--reason", "retired")
	h.Must("export", l.Spent, "-o", "packet.intoto.jsonl")
	h.Must("journal", "export", "-o", "journal.jsonl")
	h.Must("journal", "publish", "feed")
	h.Must("export", "--dir", "export")
	h.Must("ledger", "backup", "-o", "ledger.backup")
	h.Must("verify", "packet.intoto.jsonl", "--root", l.Root, "--state", "state.json")

	l.Time, l.Answers = h.Now(), map[string]jsontext.Value{}
	for _, args := range []string{
		"verify packet.intoto.jsonl --journal journal.jsonl --state state.json --root " + l.Root, "audit export --root " + l.Root,
		"verify merge.intoto.jsonl --root " + l.Root, "verify job.intoto.jsonl --root " + l.Root,
		"verify files.intoto.jsonl --artifact files/a.txt --artifact files/b.txt --root " + l.Root,
		"show " + l.Spent, "show " + l.Ready, "show " + l.Waiting, "show " + l.Refused, "pending", "key list", "policy show",
	} {
		l.Answers[args] = jsontext.Value(h.Must(append(strings.Fields(args), "--json")...))
	}
	h.Write("label.json", string(testenv.Must(json.Marshal(l, json.Deterministic(true), jsontext.Multiline(true))))+"\n")
	h.Write("home/config.yaml", config) // the targets end with this test
	for _, spare := range []string{"home/.gitignore", "job/.gitignore", "home/cache", "home/ledger.db.reserve"} {
		if err := os.RemoveAll(spare); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.CopyFS(dir, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
}

// startTargets lists a git remote and a store of files. Both have URLs, so that no path is signed.
func startTargets(t *testing.T, h *clitest.Home) (remote, downloads string) {
	repo := targettest.NewRepo(t).Bare()
	routes, files := http.NewServeMux(), new(sync.Map)
	routes.Handle("/repo.git/", &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(repo.Dir), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=gateway"}})
	routes.HandleFunc("/downloads/", func(w http.ResponseWriter, r *http.Request) {
		if data, found := files.Load(r.URL.Path); found {
			_, _ = w.Write(data.([]byte))
		} else if r.Method == http.MethodPut {
			files.Store(r.URL.Path, testenv.Must(io.ReadAll(r.Body)))
		} else {
			http.NotFound(w, r)
		}
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	remote, downloads = server.URL+"/repo.git", server.URL+"/downloads"
	if err := os.Mkdir(h.Path("files"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range storedFiles {
		h.Write("files/"+name, name)
	}
	config, _, _ := strings.Cut(h.Read("home/config.yaml"), "targets:")
	h.Write("home/config.yaml", fmt.Sprintf("%stargets: {git: [{repo: %q}], http: [{url: %q}], artifacts: [../files]}\n", config, remote, downloads))
	return remote, downloads
}

// publish lists the files itself, since --artifact would store the path of their folder.
func publish(version string) []string {
	var files []format.File
	for _, name := range storedFiles {
		files = append(files, format.File{Name: name, Size: int64(len(name)), Digest: format.Sum([]byte(name))})
	}
	return []string{"propose", "publish", "--arg", "version=" + version, "--arg", format.FilesField + "=" + testenv.Must(format.ListFiles(files))}
}

var jobsCall = append(refund("ord_5", "42.50"), "--id", "ticket-5")

// callAsJob has a job join in the folder job, and propose a call that has an id.
func callAsJob(t *testing.T, h *clitest.Home, issuer *oidctest.Issuer) string {
	url, stop := serve(t, h, "authority")
	defer stop()
	job := clitest.New(t)
	token := job.Write("token", issuer.Token("https://authority.example.com", oidctest.GitLab()))
	job.Dir = h.Path("job")
	job.Must("join", url, "--root", h.Root, "--oidc", "--token-file", token)
	return job.Must(jobsCall...)
}
