package manualtest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A walk is one shell in which a reader follows pages, one after another.
type walk struct {
	name  string
	needs []string // programs besides the shell and git
	lying bool     // the payment service says yes, and does nothing
	// Each step is a page, a section of one as PAGE#ANCHOR, or else commands for what the next page takes as given.
	steps []string
}

const (
	aRepository = `git init -q -b main "$REPO" && cd "$REPO"
git config user.name Reader && git config user.email reader@example.com
echo tea > menu && git add . && git commit -qm Tea && git branch staging
git switch -qc feature && echo coffee >> menu && git commit -qam Coffee
git switch -q main && cd ..`

	aMerge = `ID=$(countersign propose git.merge --arg repo="$REPO" --arg base=main --arg head=feature)`

	// The README's go commands would test this test, and install into the developer's own folders.
	goWithoutBuilding = `go() {
	case "$*" in
	"run ./cmd/countersign demo") countersign demo ;;
	"test ./..." | "install ./cmd/countersign") ;;
	*) return 1 ;;
	esac
}`

	aRefundHome = `ROOT=$(countersign init --approver alice --approver bob)
printf 'version: 1\nroot: %s\nledger: ledger.db\n' $ROOT > .countersign/config.yaml
echo 'targets: {http: [{url: "https://payments.example.com/v1/refunds", token: {env: PAYMENTS_TOKEN}}]}' >> .countersign/config.yaml`

	aRefund = `ID=$(countersign propose payments.refund --arg order=ord_7 --arg amount=5.00 --arg currency=EUR --arg note=)`

	aToolWithNoProbe = `countersign init --approver alice
echo 'tools: [{id: refund, target: {kind: command, write: {argv: [pay, "--order=${order}"]}}}]
gatedPermission: {id: refunds, version: 1, capabilities: [refund]}' > policy.yaml
countersign policy publish policy.yaml
ID=$(countersign propose refund --arg order=ord_7)
countersign approve $ID --as alice`

	aReleaseHome = `ROOT=$(countersign init --approver alice)
printf 'version: 1\nroot: %s\nledger: ledger.db\n' $ROOT > .countersign/config.yaml
echo "targets: {http: [{url: 'https://downloads.example.com'}], artifacts: ['$PWD']}" >> .countersign/config.yaml
mkdir dist && echo app > app.tgz && echo a > dist/a.tgz && echo b > dist/b.tgz && echo {} > provenance.json`
)

var walks = []walk{
	{name: "readme", steps: []string{aRepository, goWithoutBuilding, "README.md",
		`ROOT=$FP`, "docs/witnesses.md#refresh-a-packet", "docs/history.md#see-what-needs-attention",
		"docs/ledger.md#back-up-the-ledger", "docs/ledger.md#pruning",
		`mkdir aside && mv .countersign/ledger.db* aside`, "docs/ledger.md#backup-and-restore"}},
	{name: "tutorial", steps: []string{"docs/tutorial.md"}},
	{name: "policy", steps: []string{aRepository, `countersign init --approver alice --approver bob --repo "$REPO"`,
		"docs/policy.md#a-policy-in-a-page", "docs/policy.md#ask-people-less-often", "docs/policy.md#standing-decisions"}},
	{name: "merging", steps: []string{aRepository, "docs/merging.md#merging"}},
	{name: "approving", needs: []string{"ssh-keygen"}, steps: []string{aRepository,
		`countersign init --approver dana --repo "$REPO"`, aMerge, "docs/approving.md#approving", "docs/outcomes.md#waiting-for-the-outcome",
		`mkdir .ssh && ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519 && cp .ssh/id_ed25519.pub .`, "docs/approving.md#keys",
		strings.Replace(aMerge, "main", "staging", 1), "docs/approving.md#signing-on-another-machine"}},
	{name: "refunds", steps: []string{aRefundHome, `cp examples/refund/policy.yaml .`, "examples/refund/README.md",
		"docs/history.md#what-happened", "docs/limits.md"}},
	{name: "gateway", steps: []string{aToolWithNoProbe, "docs/gateways.md#a-gateway-of-your-own"}},
	{name: "outcomes", lying: true, steps: []string{aRefundHome, `countersign policy publish examples/refund/policy.yaml`,
		aRefund, `countersign approve $ID --as alice`, "docs/outcomes.md#outcomes", "docs/outcomes.md#releasing-a-write"}},
	{name: "guard", steps: []string{`printf '#!/bin/sh\necho "deployed to $1"\n' > deploy.sh && chmod +x deploy.sh`, "docs/guard.md#guard-a-command"}},
	{name: "hooks", steps: []string{`cp examples/agents/claude-code.yaml policy.yaml`, "docs/agents.md#hooks"}},
	{name: "releases", steps: []string{aReleaseHome, "docs/releases.md#releases", "docs/releases.md#verify-an-attestation"}},
	{name: "sets", steps: []string{aReleaseHome, `countersign key new builder --role actor`, "docs/releases.md#many-files-one-approval"}},
}

func TestThePagesRun(t *testing.T) {
	t.Parallel()
	sh := testenv.Program(t, "sh")
	for _, w := range walks {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			for _, program := range w.needs {
				testenv.Program(t, program)
			}
			w.run(t, sh)
		})
	}
}

func (w walk) run(t *testing.T, sh string) {
	dir := testenv.Must(filepath.EvalSymlinks(t.TempDir()))
	repo, payments := filepath.Join(dir, "app"), targettest.NewRefunds(t)
	if w.lying {
		payments.SetFault(targettest.Lie)
	}
	r := &reader{t: t, dir: dir, local: strings.NewReplacer(
		"https://payments.example.com", payments.URL,
		"https://downloads.example.com", serve(t, downloads()),
		"https://evidence.example.com", serve(t, http.FileServer(http.Dir(dir))),
		"/var/www/", "",
		"/srv/git/shop.git", repo,
		// The reader copies the id of the action that waits.
		"3f2a9c", `$(countersign pending | awk 'NR == 2 {print $1}')`,
	)}
	copyExamples(t, dir, r.local)
	for _, step := range w.steps {
		for _, b := range blocksOf(t, step) {
			r.read(b)
		}
	}
	r.finish(sh, "REPO="+repo, "PAYMENTS_TOKEN="+targettest.WriteToken)
}

func blocksOf(t *testing.T, step string) []block {
	name, anchor, _ := strings.Cut(step, "#")
	if !strings.HasSuffix(name, ".md") {
		return []block{{language: "sh", text: step}}
	}
	blocks := slices.DeleteFunc(readPage(t, name).blocks, func(b block) bool { return anchor != "" && b.anchor != anchor })
	if !slices.ContainsFunc(blocks, func(b block) bool { return b.language == "sh" }) {
		t.Fatalf("%s has no commands", step)
	}
	return blocks
}

// copyExamples puts the examples' policies where a reader in a checkout has them.
func copyExamples(t *testing.T, dir string, local *strings.Replacer) {
	for _, name := range filesUnder(t, "examples") {
		if filepath.Ext(name) == ".yaml" {
			targettest.WriteFile(t, filepath.Join(dir, name), local.Replace(string(testenv.ReadFile(t, testenv.Checkout, name))))
		}
	}
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// downloads gives back whatever was put there.
func downloads() http.Handler {
	var files sync.Map
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /", func(_ http.ResponseWriter, r *http.Request) {
		files.Store(r.URL.Path, testenv.Must(io.ReadAll(r.Body)))
	})
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		file, ok := files.Load(r.URL.Path)
		if !ok {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(file.([]byte))
	})
	return mux
}
