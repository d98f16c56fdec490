package mcp_test

import (
	"bufio"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/oauthtest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// bareDesk returns a desk that lists no server yet, and the handler of its notes.
func bareDesk(t *testing.T) (*desk, http.Handler) {
	d := &desk{Home: clitest.Protected(t, "--approver", "alice"), t: t, notes: newNotes(handshake)}
	return d, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return d.notes.Server }, nil)
}

func wantSaid(t *testing.T, text string, all ...string) {
	t.Helper()
	for _, part := range all {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

func TestSigningInWithNoBrowserHere(t *testing.T) {
	t.Parallel()
	d, handler := bareDesk(t)
	var last sync.Map
	server := oauthtest.New(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last.Store("token", r.Header.Get("Authorization"))
		handler.ServeHTTP(w, r)
	}))
	d.listTargets(fmt.Sprintf("{mcp: [{name: notes, url: %q}]}", server.URL))
	wantSaid(t, d.Fails(6, attest.Unavailable, "mcp", "draft", "notes"), "`countersign mcp login notes`")

	login, said := d.Command("mcp", "login", "notes"), ""
	keyboard, screen := testenv.Must(login.StdinPipe()), testenv.Must(login.StderrPipe())
	if err := login.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(screen); lines.Scan(); said += lines.Text() + "\n" {
		if redirect := server.SignIn(lines.Text()); redirect != "" {
			fmt.Fprintf(keyboard, "what?\n %s\r\n", redirect)
		}
	}
	if err := login.Wait(); err != nil || strings.Contains(said, oauthtest.Mark) {
		t.Fatalf("%v:\n%s", err, said)
	}
	wantSaid(t, said, "That is not the address", "Signed in to notes")

	server.Expire()
	var processes sync.WaitGroup
	for range 3 {
		processes.Go(func() {
			if out, err := d.Command("mcp", "draft", "notes").CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	if processes.Wait(); server.Renewals() != 1 {
		t.Fatalf("three processes renewed %d times", server.Renewals())
	}

	d.Publish(approved(d.Must("mcp", "draft", "notes", "--write", "put")))
	d.notes.whenPut(func() *sdk.CallToolResult {
		token, _ := last.Load("token")
		return failure(fmt.Sprint("no room for ", token))
	})
	m := d.serve(stateless)
	d.approve(m.call("put", `{"key":"a"}`).Action)
	server.Expire()
	wantSaid(t, m.call("put", `{"key":"a"}`).Text, "no room for Bearer [credential]")
	d.wantPuts(1)
	_ = filepath.WalkDir(d.Dir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), oauthtest.Mark) != (filepath.Base(path) == "notes.json") {
			t.Errorf("only the login should hold a token: see %s", path)
		}
		return nil
	})
}

func TestFollowingADraftsAdviceLeavesOtherBindingsAlone(t *testing.T) {
	t.Parallel()
	d, handler := bareDesk(t)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	d.listTargets(fmt.Sprintf("{mcp: [{name: notes, url: %q}, {name: wiki, url: %[1]q}]}", server.URL))
	if err := os.Mkdir(d.Path("policy"), 0o700); err != nil {
		t.Fatal(err)
	}
	merges := string(policy.Starter([]string{"/srv/shop"}, 1))
	d.Write("policy/merge.yaml", merges)
	publish := []string{"policy", "publish", d.Path("policy"), "--yes"}
	d.Must(publish...)
	draft := func(connector string, more ...string) (advice string) {
		r := d.Run(append([]string{"mcp", "draft", connector, "--read", "get", "--write", "put"}, more...)...)
		d.Write("policy/"+connector+".yaml", approved(r.Stdout))
		return r.Stderr
	}
	// told returns the words of the advice's first quotation that begins so.
	told := func(advice, start string) []string {
		wantSaid(t, advice, "`"+start)
		return strings.Fields(strings.TrimPrefix(regexp.MustCompile("`(" + start + "[^`]*)`").FindStringSubmatch(advice)[1], "countersign"))
	}
	onlyAdds := func(connector string) {
		t.Helper()
		r := d.Run(publish...)
		if changed := regexp.MustCompile(`(?m)^\S+ \(version`).FindAllString(r.Stderr, -1); r.Exit != 0 || fmt.Sprint(changed) != fmt.Sprintf("[%s-read (version %[1]s-write (version]", connector) {
			t.Fatalf("publishing: %+v", r)
		}
	}

	advice := draft("notes")
	wantSaid(t, advice, "put merge under the Rule of Two")
	wantSaid(t, d.Fails(1, attest.PolicyRefused, publish...), "merge would come under the Rule of Two with notes-read, notes-write", "new version", "mcp draft CONNECTOR --profile NAME")

	// One way out is to accept it, and the way back takes a version too.
	d.Write("policy/merge.yaml", strings.Replace(merges, "  version: 1", "  version: 2", 1))
	d.Must(publish...)
	if again := draft("notes"); again != "" {
		t.Errorf("with nothing to change, it says %s", again)
	}
	d.Write("policy/notes.yaml", "")
	wantSaid(t, d.Fails(1, attest.PolicyRefused, publish...), "merge would no longer be under the Rule of Two with notes-read, notes-write")
	d.Write("policy/merge.yaml", strings.Replace(merges, "  version: 1", "  version: 3", 1))
	d.Must(publish...)

	// The other is to keep them apart.
	advice = draft("notes", told(advice, "--profile")...)
	onlyAdds("notes")
	d.Must(told(advice, "countersign key new")...)
	m := d.serve(stateless, told(advice, "countersign mcp")[1:]...)
	m.wantTools("get", "put")
	d.approve(m.call("put", `{"key":"a"}`).Action)
	m.call("put", `{"key":"a"}`)
	d.wantPuts(1)
	d.serve(stateless).wantTools("git.merge")

	wantSaid(t, draft("wiki", "--prefix", "w_", "--profile", "notes"), `add ["w_get", "w_put"] to the allowed_tools of the profile notes`, "put notes-read, notes-write under")
	draft("wiki", append(told(draft("wiki", "--prefix", "w_"), "--profile"), "--prefix", "w_")...)
	onlyAdds("wiki")
}
