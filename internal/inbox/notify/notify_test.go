package notify_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/notify"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/launch"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const (
	secretPath = "/services/T0/s3cret"
	policy     = `schema_version: 1
tools:
  - id: pay
    class: irreversible
    fields: {order: {from: /order}}
    target:
      kind: http
      write: {method: POST, url: "%[1]s/pay", json: {order: "${order}"}}
      read: {url: "%[1]s/pay/${order}", fields: {order: /order}}
scopes:
  - {id: default, classes: [irreversible], escalation: owners}
gatedPermission:
  id: pay
  version: 1
  scope: default
  capabilities: [pay]
  gate: {mode: accountable-human, threshold: 1}
`
)

// A channel is a home with a webhook, and a target that never shows an effect.
type channel struct {
	*clitest.Home
	t      *testing.T
	server *httptest.Server
	status chan int // for the next post to fail with
	posts  chan string
}

func newChannel(t *testing.T, more string) *channel {
	c := &channel{Home: clitest.Init(t, "--approver", "alice"), t: t, status: make(chan int, 1), posts: make(chan string, 100)}
	c.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != secretPath {
			http.Error(w, "busy", http.StatusBadGateway)
			return
		}
		select {
		case status := <-c.status:
			w.Header().Set("Location", secretPath)
			http.Error(w, r.URL.Path, status)
		default:
			c.posts <- string(body)
		}
	}))
	t.Cleanup(c.server.Close)
	c.Publish(fmt.Sprintf(policy, c.server.URL))
	c.Write("home/webhook", c.server.URL+secretPath+"\r\n")
	config, _, _ := strings.Cut(c.Read("home/config.yaml"), "targets:")
	c.Write("home/config.yaml", config+"targets:\n  http:\n    - url: "+c.server.URL+"\nnotify:\n  webhook: {file: webhook}\n"+more)
	return c
}

func (c *channel) propose(order string) string {
	return strings.TrimSpace(c.Run("propose", "pay", "--arg", "order=private-"+order).Stdout)
}

// sweep is a whole life of a notifier, so every sweep follows a restart.
func (c *channel) sweep() error {
	h := c.Open()
	a, err := h.Embedded(c.t.Context())
	if err != nil {
		return err
	}
	sender, err := notify.NewSender(h.Config.Notify, h.Dir)
	if err != nil {
		return err
	}
	link := func(id attest.ID) string { return "https://inbox.example/" + id.Hex() }
	return (&notify.Notifier{Sender: sender, Authority: a, Client: client.New(h.Config.Root, a.Local(), c.Now), Root: h.Config.Root, Link: link}).Sweep(c.t.Context())
}

// want sweeps twice, and wants each post once, in order.
func (c *channel) want(texts ...string) {
	c.t.Helper()
	for range 2 {
		if err := c.sweep(); err != nil {
			c.t.Fatal(err)
		}
	}
	var posts []string
	for len(c.posts) > 0 {
		posts = append(posts, <-c.posts)
	}
	if len(posts) != len(texts) {
		c.t.Fatalf("got %q, want %q", posts, texts)
	}
	for i, post := range posts {
		if !strings.Contains(post, texts[i]) || !strings.Contains(post, `"link":"https://inbox.example/`) || strings.Contains(post, "private") {
			c.t.Errorf("got %s, want %q, a link and no argument", post, texts[i])
		}
	}
}

func TestEachEventIsToldOnce(t *testing.T) {
	c := newChannel(t, "")
	c.Must("key", "new", "olga", "--role", "approver", "--group", "owners")
	c.want()
	id := c.propose("1")
	c.want(`waits for a decision from alice, olga.\nhttps://inbox.example/` + attest.ID(id).Hex())
	c.Must("escalate", id, "--as", "alice", "--reason", "private")
	c.want("was escalated to owners")
	c.Must("approve", id, "--as", "olga", "--yes")
	c.want()
	c.Advance(23*time.Hour + time.Minute)
	c.want("the approval of olga ends at")
	c.Must("approve", id, "--as", "olga", "--yes")
	if r := c.Run("run", id, "-o", c.Path("packet")); r.Exit != 4 {
		t.Fatalf("%+v", r)
	}
	c.want(`"event":"unresolved"`)
}

func TestALapsedApprovalIsNewsAgain(t *testing.T) {
	c := newChannel(t, "")
	id := c.propose("1")
	c.want(`"event":"pending"`)
	c.Must("approve", id, "--as", "alice", "--yes", "--for", "10m")
	c.want()
	c.Advance(11 * time.Minute)
	c.want(`"event":"pending"`)
}

func TestASetbackIsToldOnce(t *testing.T) {
	c := newChannel(t, "")
	id := c.propose("1")
	c.Must("approve", id, "--as", "alice", "--yes")
	h := c.Open()
	gateway := testenv.Must(h.Authority(t.Context(), testenv.Must(h.Identity(t.Context(), home.Who{Role: format.RoleGateway}))))
	if err := gateway.Setback(t.Context(), attest.ID(id), &attest.Error{Reason: "base_moved", Message: "main has moved"}); err != nil {
		t.Fatal(err)
	}
	c.want("turned it back (base_moved)")
	c.want()
}

func TestWhatExpires(t *testing.T) {
	c := newChannel(t, "  events: [expiring]\n")
	c.Must("key", "new", "intern", "--role", "actor", "--for", "8h")
	c.Run("propose", "pay", "--as", "intern", "--arg", "order=private")
	c.want()
	c.Advance(6*time.Hour + time.Minute)
	c.want("The certificate of intern (actor) ends at")
	c.Advance(time.Hour)
	c.want("has not run, and expires at")
}

func TestManyBecomeOne(t *testing.T) {
	c := newChannel(t, "")
	for i := range 11 {
		c.propose(fmt.Sprint(i))
	}
	c.want("11 things need attention: 11 pending.")
}

func TestAFailureIsTriedAgainAndKeepsTheSecret(t *testing.T) {
	c := newChannel(t, "")
	c.propose("1")
	for _, status := range []int{http.StatusInternalServerError, http.StatusTemporaryRedirect} {
		c.status <- status
		if err := c.sweep(); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the status %d gave %v", status, err)
		}
		c.want()
		c.Advance(time.Minute)
	}
	c.want(`"event":"pending"`)

	c.server.Close()
	url, config := c.server.URL+secretPath, c.Read("home/config.yaml")
	said := c.Fails(6, attest.Unavailable, "inbox", "notify")
	c.Write("home/webhook", "ftp"+strings.TrimPrefix(url, "http"))
	said += c.Fails(2, attest.BadInput, "inbox", "notify")
	for _, mistake := range []string{url, `{file: "` + url + `"}`, `{env: "` + url + `"}`, `{url: "` + url + `"}`} {
		c.Write("home/config.yaml", strings.Replace(config, "{file: webhook}", mistake, 1))
		said += c.Fails(2, attest.BadInput, "inbox", "notify")
	}
	if strings.Contains(said, "s3cret") || strings.Contains(said, "127.0.0.1") {
		t.Errorf("the URL was given away: %s", said)
	}
}

func TestTextStaysText(t *testing.T) {
	dir, hostile := t.TempDir(), "<!channel> & <https://a.example|here> $(touch x)\u202e"
	sender, err := notify.NewSender(notify.Config{Command: []string{testenv.Program(t, "sh"), "-c", `cd "$0"; cat >body; printf %s "$COUNTERSIGN_MESSAGE" >message`, dir}}, t.TempDir())
	if err == nil {
		err = sender.Send(t.Context(), &notify.Notice{Event: notify.Pending, Message: hostile})
	}
	var body struct {
		Text string `json:"text"`
	}
	if err != nil || json.Unmarshal(testenv.ReadFile(t, dir, "body"), &body) != nil || !strings.HasPrefix(body.Text, "&lt;!channel&gt; &amp;") || strings.ContainsAny(body.Text, "<>\u202e") {
		t.Errorf("sent %q, %v", body.Text, err)
	}
	if files, _ := os.ReadDir(dir); len(files) != 2 || !strings.HasSuffix(string(testenv.ReadFile(t, dir, "message")), "$(touch x)<U+202E>") {
		t.Errorf("the command left %v", files)
	}
}

func TestTheAuthorityNotifies(t *testing.T) {
	c := newChannel(t, "")
	id := c.propose("1")
	server := servicetest.Serve(t, c.Home, "authority")
	select {
	case post := <-c.posts:
		if link := strings.Replace(server.URL, "127.0.0.1", "localhost", 1) + "/inbox/actions/" + attest.ID(id).Hex(); !strings.Contains(post, link) {
			t.Errorf("got %s, want the link %s", post, link)
		}
	case <-time.After(time.Minute):
		t.Error("nothing was posted")
	}
	if server.Stop(); strings.Contains(server.Log(), "s3cret") {
		t.Error("the log holds the webhook's URL")
	}
}

func TestAReleaseAndALateLandingAreTold(t *testing.T) {
	c, s := newChannel(t, ""), clitest.NewShop(t)
	c.Home = s.Home
	c.Write("home/webhook", c.server.URL+secretPath)
	c.Write("home/config.yaml", c.Read("home/config.yaml")+"notify: {webhook: {file: webhook}, events: [unresolved]}\n")
	id := s.Unresolved()
	c.want("may or may not have landed")
	s.Says(3, []string{"release", id, "--as", "alice", "--reason", "private"})
	c.want("signed by alice, is not yet complete")
	s.Must("release", id, "--as", "bob", "--reason", "private")
	c.want("was released by alice and bob")
	s.Show("paid")
	s.Must("recover")
	c.want("has landed, although alice and bob had released it")
}

func TestANoticeTellsOfBreakGlass(t *testing.T) {
	c := newChannel(t, "")
	ordinary, _, _ := strings.Cut(fmt.Sprintf(policy, c.server.URL), "gatedPermission:")
	c.Publish(ordinary + `gatedPermissions:
  - {id: pay, version: 1, scope: default, capabilities: [pay], gate: {mode: accountable-human, threshold: 1}}
  - {id: emergency, version: 1, scope: default, breakGlass: true, capabilities: [pay], gate: {mode: accountable-human, threshold: 1}}
`)
	id := c.propose("1")
	c.want(`waits for a decision from alice.\n`)
	c.Must("approve", id, "--as", "alice", "--binding", "emergency", "--yes")
	c.Run("run", id)
	c.want("Break-glass. It was ")
}

func TestTheCommandReadsOnlyWhatItNamesInTheHome(t *testing.T) {
	home, out := t.TempDir(), t.TempDir()
	if !launch.CanConfine() {
		t.Skip("this system has no Landlock")
	}
	targettest.WriteFile(t, filepath.Join(home, "key"), "CANARY")
	targettest.WriteFile(t, filepath.Join(home, "token"), "given")
	targettest.WriteFile(t, filepath.Join(home, "tell.sh"), `{ cat key; echo "$TOKEN$LEDGER_PASSWORD"; } >"$1/said"`)
	t.Setenv("LEDGER_PASSWORD", "CANARY")
	config := notify.Config{Command: []string{"sh", "tell.sh", out}}
	config.Secrets = map[string]targets.Secret{"TOKEN": {File: "token"}}
	if err := testenv.Must(notify.NewSender(config, home)).Send(t.Context(), &notify.Notice{Event: notify.Test}); err != nil {
		t.Fatal(err)
	}
	if said := string(testenv.ReadFile(t, out, "said")); said != "given\n" {
		t.Errorf("it said %q", said)
	}
}
