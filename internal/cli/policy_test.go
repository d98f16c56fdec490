package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/internal/cli"
)

// A policyDesk runs commands in an empty folder of its own.
type policyDesk struct{ *testing.T }

func newPolicyDesk(t *testing.T) policyDesk {
	t.Chdir(t.TempDir())
	t.Setenv("COUNTERSIGN_HOME", "")
	return policyDesk{t}
}

func (d policyDesk) save(name, text string) {
	d.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		d.Fatal(err)
	}
}

// run checks the exit code, and that the output holds each text that is wanted.
func (d policyDesk) run(line string, code int, wanted ...string) {
	d.Helper()
	var stdout, stderr strings.Builder
	got := cli.Run(d.Context(), strings.Fields(line), cli.Env{Stdin: strings.NewReader(mergePolicy), Stdout: &stdout, Stderr: &stderr, Now: time.Now})
	output := stdout.String() + stderr.String()
	if got != code {
		d.Fatalf("%s: exit %d, want %d\n%s", line, got, code, output)
	}
	if (strings.Contains(line, "--json") || strings.Contains(line, "--sarif")) && !jsontext.Value(stdout.String()).IsValid() {
		d.Errorf("%s: not one JSON value:\n%s", line, &stdout)
	}
	for _, want := range wanted {
		if !strings.Contains(output, want) {
			d.Errorf("%s: no %q in\n%s", line, want, output)
		}
	}
}

const mergePolicy = `tools: [{id: git.merge, target: git.merge}]
gatedPermission:
  id: merge
  version: 1
  capabilities: [git.merge]
  gate: {threshold: 1}
`

func TestPolicyCommandsNeedNoHome(t *testing.T) {
	d := newPolicyDesk(t)
	d.save("good.yaml", mergePolicy)
	d.save("bad.yaml", strings.NewReplacer("threshold", "treshold", "[git.merge]", "[merge]").Replace(mergePolicy))
	d.save("strict.yaml", strings.NewReplacer("threshold: 1", "threshold: 2", "version: 1", "version: 2").Replace(mergePolicy))

	d.run("policy check good.yaml", 0, "C-6 (not run)", "policy   sha256:", "enforced under GPP 0.19")
	d.run("policy check bad.yaml", 1, "bad.yaml:5: C-2", "bad.yaml:6: unknown-key", "Did you mean threshold?")
	d.run("policy check bad.yaml --json", 1, `"passed":false`, `"file":"bad.yaml","line":5`)
	d.run("policy check bad.yaml --sarif", 1, `"ruleId": "C-2"`)
	d.run("policy check absent.yaml --json", 2, "absent.yaml")
	d.run("policy check -", 0, "commit   none", "passed, with 1 binding")
	d.run("policy check", 2, "name the policy's file or folder")
	d.run("policy check good.yaml bad.yaml", 2, "name one file or folder")

	d.run("policy show good.yaml", 0, "binding merge, version 1, enforced")
	d.run("policy show good.yaml --mermaid", 0, "flowchart TB")
	d.run("policy show bad.yaml --json", 1, `"code":"C-2"`)

	d.run("policy diff strict.yaml --from good.yaml", 0, "merge (version 1 to 2) narrows")
	d.run("policy diff good.yaml --from strict.yaml --json", 0, `"effect":"widens"`)
	d.run("policy diff bad.yaml --from good.yaml", 1, "C-2")
}

func TestPolicyDiffAgainstWhatIsPublished(t *testing.T) {
	examples, _ := filepath.Abs("../../examples/policy")
	d := newPolicyDesk(t)
	d.run("init --approver alice --repo https://example.com/app.git", 0)
	d.run("policy check", 0, "passed, with 1 binding")
	d.run("policy diff", 0, "No binding changes.")

	d.save("wide.yaml", mergePolicy)
	d.run("policy diff wide.yaml", 1, "repo need no longer be", "give it a new version")
	d.run("policy publish wide.yaml", 1, "give it a new version")

	if err := os.CopyFS("examples", os.DirFS(examples)); err != nil {
		t.Fatal(err)
	}
	for _, example := range []string{"examples/small.yaml", "examples/profiles.yaml", "examples/delivery"} {
		d.run("policy diff "+example, 0, "is new", "is retired")
		d.run("policy publish --yes "+example, 0)
		d.run("policy diff "+example, 0, "No binding changes.")
	}
}

func TestPolicyCheckAgainstALiveServer(t *testing.T) {
	if os.Getenv("POLICY_TEST_SERVER") != "" {
		server := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, &mcp.ServerOptions{PageSize: 1})
		for _, name := range []string{"archive", "wipe"} {
			server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, nil)
		}
		_ = server.Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	d := newPolicyDesk(t)
	t.Setenv("POLICY_TEST_SERVER", "1")
	t.Setenv("PATH", filepath.Dir(self)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	server := " --connector tracker --env POLICY_TEST_SERVER -- " + filepath.Base(self) + " -test.run=^" + t.Name() + "$"
	d.save("open.yaml", "connectors: [{id: tracker, denied_operations: [archive]}]")
	d.save("closed.yaml", "connectors: [{id: tracker, denied_operations: [archive, wipe]}]")

	d.run("policy check open.yaml"+server, 1, `C-6: the server of tracker offers "wipe"`)
	d.run("policy check closed.yaml --json"+server, 0, `"findings":[]`)
	d.run("policy check closed.yaml --connector tracker -- ./absent", 6, "did not list its tools")
	d.run("policy check closed.yaml -- server", 2, "go together")

	d.save("list.json", "\ufeff"+`{"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "wipe"}]}}`)
	d.run("policy show open.yaml --tools tracker=list.json", 1, `offers "wipe"`)
	for _, partial := range []string{`{"tools": [], "nextCursor": ""}`, `{"error": {}}`} {
		d.save("list.json", partial)
		d.run("policy check open.yaml --tools tracker=list.json", 2, "not a whole reply")
	}
}
