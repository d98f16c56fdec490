package mcp_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// typescript starts a major version of the TypeScript SDK as the client of a command, and returns
// a function that makes one request.
func typescript(t *testing.T, node, major string, server *exec.Cmd) func(request, result any) {
	cmd := exec.Command(node, append([]string{testenv.Must(filepath.Abs("testdata/npm/client.js")), major}, server.Args...)...)
	cmd.Env, cmd.Stderr = server.Env, t.Output()
	in, out := testenv.Must(cmd.StdinPipe()), json.NewDecoder(testenv.Must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
	return func(request, result any) {
		t.Helper()
		testenv.Must(in.Write(append(testenv.Must(json.Marshal(request)), '\n')))
		if err := out.Decode(result); err != nil {
			t.Fatal(err)
		}
	}
}

// TestTheFilesystemServer follows docs/mcp.md.
func TestTheFilesystemServer(t *testing.T) {
	node := testenv.Program(t, "node")
	script := testenv.Must(filepath.Abs("testdata/npm/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"))
	if _, err := os.Stat(script); err != nil {
		testenv.Absent(t, "@modelcontextprotocol/server-filesystem (npm ci in internal/agent/mcp/testdata/npm)")
	}
	h := clitest.Protected(t, "--approver", "alice")
	if err := os.MkdirAll(h.Path("files/notes"), 0o700); err != nil {
		t.Fatal(err)
	}
	note, secret := h.Write("files/notes/a.txt", "first\n"), h.Write("files/secret.txt", "secret\n")
	if err := os.Symlink(secret, h.Path("files/notes/link")); err != nil {
		t.Fatal(err)
	}
	server := []string{"--", node, script, h.Path("files")} // which by itself would give out the secret
	draft := h.Must(append([]string{"mcp", "draft", "notes", "--read", "read_text_file,list_directory", "--write", "write_file", "--path", "path=" + h.Path("files/notes/**")}, server...)...)
	h.Publish(observed(approved(draft), "write_file", "read_text_file", "content", `path: "${path}"`))
	h.Must(append([]string{"policy", "check", "--connector", "notes"}, server...)...)

	request := typescript(t, node, "1", h.Command(append([]string{"mcp"}, server...)...))
	type args = map[string]string
	call := func(tool string, arguments args) outcome {
		result := new(sdk.CallToolResult)
		request(map[string]any{"name": tool, "arguments": arguments}, result)
		return outcomeOf(result)
	}
	var listed struct{ Tools []struct{ Name string } }
	if request(args{}, &listed); !slices.Equal(listed.Tools, []struct{ Name string }{{"list_directory"}, {"read_text_file"}, {"write_file"}}) {
		t.Errorf("the tools are %v", listed.Tools)
	}

	call("read_text_file", args{"path": note}).want(t, "waiting", attest.ApprovalMissing, "alice")
	standing := stand(t, h, "notes-read")
	for range 3 {
		call("read_text_file", args{"path": note}).want(t, "counted", "", "first")
	}
	wantPending(t, h, 0)

	write := args{"path": note, "content": " second\r\n"}
	action := call("write_file", write).want(t, "waiting", attest.ApprovalMissing, "alice").Action
	if h.Must("approve", action, "--as", "alice", "--yes"); h.Read("files/notes/a.txt") != "first\n" {
		t.Fatal("it was written before the call")
	}
	if call("write_file", write).want(t, "confirmed", "", "Successfully wrote").Action != action || h.Read("files/notes/a.txt") != write["content"] {
		t.Fatal("the approved action did not write")
	}
	h.Write("files/notes/a.txt", "third\n")
	if call("write_file", write).want(t, "confirmed", "", "was not run again"); h.Read("files/notes/a.txt") != "third\n" {
		t.Error("it was written twice")
	}
	h.Must("export", action, "-o", h.Path("write.intoto.jsonl"))
	if report := h.Must("--json", "verify", h.Path("write.intoto.jsonl"), "--root", h.Root); !strings.Contains(report, `"verdict":"valid"`) || !strings.Contains(report, `"logical"`) {
		t.Errorf("the report is %s", report)
	}

	for path, reason := range map[string]attest.Reason{
		secret: attest.OutsideMatch, h.Path("files/notes") + "/../secret.txt": attest.OutsideMatch, h.Path("files/notes/link"): mux.PathUnresolved,
	} {
		call("read_text_file", args{"path": path}).want(t, "", reason, "")
		call("write_file", args{"path": path, "content": "x"}).want(t, "", reason, "")
	}
	call("read_file", args{"path": note}).want(t, "", attest.ToolNotBound, "")
	wantPending(t, h, 0)

	call("read_text_file", args{"path": note}).want(t, "counted", "", "third")
	h.Must("revoke", standing, "--reason", "retired", "--yes")
	call("read_text_file", args{"path": note}).want(t, "waiting", attest.Revoked, "nothing has run")
}
