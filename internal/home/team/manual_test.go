package team_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/countersign/countersign/internal/home/team"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"golang.org/x/crypto/ssh"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// freeURLs returns three addresses on loopback at which nothing listens.
func freeURLs(t *testing.T, scheme string) (urls []string) {
	for range 3 {
		l := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
		defer l.Close()
		urls = append(urls, scheme+"://"+l.Addr().String())
	}
	return urls
}

// commands returns the lines of shell under one heading of a page.
func commands(t *testing.T, page, heading string) (lines []string) {
	_, text, _ := strings.Cut(strings.ReplaceAll(string(testenv.ReadFile(t, "../../..", page)), "\r\n", "\n"), "# "+heading+"\n")
	text, _, _ = strings.Cut(text, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(text, -1) {
		lines = append(lines, strings.Split(block[1], "\n")...)
	}
	if len(lines) == 0 {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	return lines
}

// A terminal runs lines of the manual in one folder, which is also the account's home.
type terminal struct {
	*clitest.Home
	t   *testing.T
	sh  string
	env []string
}

func newTerminal(t *testing.T) *terminal {
	s := &terminal{Home: clitest.New(t), t: t, sh: testenv.Program(t, "sh")}
	self, bin := s.Command(), t.TempDir()
	check(t, os.Symlink(self.Path, filepath.Join(bin, "countersign")))
	check(t, os.Mkdir(s.Path(".ssh"), 0o700))
	s.env = append(self.Env, "PATH="+bin+":"+os.Getenv("PATH"), "HOME="+s.Path(""), "SSH_AUTH_SOCK=")
	for name, file := range map[string]string{"alice": "id_ed25519", "carol": "carol", "dana": "dana"} {
		key := keytest.Ed25519(name)
		s.Write(".ssh/"+file, string(pem.EncodeToMemory(testenv.Must(ssh.MarshalPrivateKey(key, name)))))
		s.Write(name+".pub", string(ssh.MarshalAuthorizedKey(testenv.Must(ssh.NewPublicKey(key.Public())))))
	}
	return s
}

type process struct {
	t           *testing.T
	line        string
	cmd         *exec.Cmd
	out, errors string // files
}

// start runs a line, and answers yes to its question. Only the root's holders have its passphrase.
func (s *terminal) start(line string) *process {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	dir := s.t.TempDir()
	p := &process{s.t, line, exec.CommandContext(ctx, s.sh, "-c", "exec "+line), filepath.Join(dir, "out"), filepath.Join(dir, "errors")}
	out, errors := testenv.Must(os.Create(p.out)), testenv.Must(os.Create(p.errors))
	defer out.Close()
	defer errors.Close()
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = s.Path(""), slices.Clone(s.env), strings.NewReader("y\n"), out, errors
	if strings.Contains(line, "--home keeper") || strings.Contains(line, "root-1.key") {
		p.cmd.Env = append(p.cmd.Env, "COUNTERSIGN_PASSPHRASE=correct horse")
	}
	check(s.t, p.cmd.Start())
	s.t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait() // it may have been waited for
		if s.t.Failed() || testing.Verbose() {
			s.t.Logf("$ %s\n%s", line, p.said())
		}
	})
	return p
}

func (p *process) said() string {
	return string(testenv.ReadFile(p.t, p.errors)) + string(testenv.ReadFile(p.t, p.out))
}

// awaits returns what matches a pattern's last group, once the process has said it.
func (p *process) awaits(pattern string) string {
	p.t.Helper()
	var found []string
	testenv.Eventually(p.t, p.line+" says "+pattern, func() bool {
		found = regexp.MustCompile(pattern).FindStringSubmatch(p.said())
		return found != nil
	})
	return found[len(found)-1]
}

func (p *process) exits(want int) string {
	p.t.Helper()
	_ = p.cmd.Wait() // the code says it
	if got := p.cmd.ProcessState.ExitCode(); got != want {
		p.t.Fatalf("%s exited with %d, want %d", p.line, got, want)
	}
	return p.said()
}

// follow runs a section's lines in turn, and returns what each said.
func (s *terminal) follow(heading string) (said []string) {
	for _, line := range commands(s.t, "docs/team.md", heading) {
		said = append(said, s.start(line).exits(map[bool]int{true: 3}[strings.Contains(line, "exits with 3")]))
	}
	return said
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestTheManual(t *testing.T) {
	t.Parallel()
	s, repo, urls := newTerminal(t), clitest.NewRepo(t), freeURLs(t, "https")
	s.env = append(s.env, "REPO="+repo.Dir, "AUTHORITY="+urls[0], "GATEWAY="+urls[1], "PROBE="+urls[2], "UNTIL="+time.Now().AddDate(0, 0, 300).Format(time.DateOnly))
	lines := commands(t, "docs/team.md", "The eight commands")
	if len(lines) != 8 || strings.ContainsAny(strings.Join(lines, ""), ";&|`(") {
		t.Fatalf("these are not eight commands: %q", lines)
	}
	keeper := s.start(lines[0])
	keeper.awaits("Waiting")
	authority, gateway, probe, agent := s.start(lines[1]), s.start(lines[2]), s.start(lines[3]), s.start(lines[4])
	agent.exits(0)
	shown := keeper.exits(0)
	s.env = append(s.env, "ROOT="+strings.TrimSpace(string(testenv.ReadFile(t, keeper.out))))
	merge := func(line, approve string) {
		call := s.start(line)
		s.env = append(s.env, "ID="+call.awaits(`action ([0-9a-f]+)`))
		s.start(approve).exits(0)
		call.exits(0)
		contains(t, s.start(lines[7]).exits(0), "valid", "confirmed", "custody protected")
	}
	merge(lines[5], lines[6])
	repo.Git("merge-base", "--is-ancestor", "feature", "main")

	for _, role := range []*process{authority, gateway, probe, agent} {
		contains(t, shown, "with key "+role.awaits(`with key ([0-9a-f]+)`))
	}
	private := map[string][]string{}
	check(t, filepath.WalkDir(s.Path(""), func(path string, d fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder holds no key
		if owner, _, _ := strings.Cut(strings.TrimPrefix(path, s.Path("")+"/"), "/"); owner != ".ssh" && bytes.Contains(data, []byte("PRIVATE KEY")) {
			private[owner] = append(private[owner], d.Name())
		}
		return err
	}))
	if want := map[string][]string{
		"keeper": {"root.key"}, "agent": {"agent.key"}, "gateway": {"gateway.key", "tls.key"}, "probe": {"probe.key", "tls.key"},
		"authority": {"attestor.key", "doctrine.key", "issuer.key", "journal.key", "tls.key"},
	}; !reflect.DeepEqual(private, want) {
		t.Errorf("the private keys are %v", private)
	}
	contains(t, s.start("countersign --home thief serve gateway --invitation team/gateway.invite").exits(1), "used with another key")
	contains(t, s.start("countersign --home keeper team resume").exits(2), "no team is being set up")
	contains(t, s.start("countersign --home keeper team join team/agent.invite").exits(2), "never overwritten")
	contains(t, s.start("countersign --home thief team join team/probe.invite").exits(2), "the probe's invitation")
	var held []struct{ NotAfter time.Time }
	list := s.start("countersign --home agent key list --json")
	list.exits(0)
	check(t, json.Unmarshal(testenv.ReadFile(t, list.out), &held))
	if len(held) != 8 || slices.ContainsFunc(held, func(k struct{ NotAfter time.Time }) bool { return time.Until(k.NotAfter) < 209*24*time.Hour }) {
		t.Errorf("the keys are certified until %v", held)
	}

	// A service restarts with the same line, whether or not its invitation is still there.
	check(t, os.Remove(s.Path("team/gateway.invite")))
	for _, service := range []*process{authority, gateway} {
		check(t, service.cmd.Process.Signal(os.Interrupt))
		service.exits(0)
		s.start(service.line).awaits("msg=ready")
	}

	contains(t, s.follow("Adding a person")[1], "Joined as carol")
	contains(t, s.follow("Renewing")[0], "nothing to change")
	first := s.follow("Taking the root offline")[6]
	contains(t, first, "alice as approval_authority", "In dana.jsonl", "dana as approval_authority")
	if strings.Contains(first, "Renewals of 9") {
		t.Errorf("what only the old root signed passed for the new one's:\n%s", first)
	}
	s.start("countersign --home authority key renew -o next.jsonl --until " + time.Now().AddDate(0, 0, 400).Format(time.DateOnly)).exits(3)
	contains(t, s.start("countersign root sign next.jsonl --key root-1.key").exits(0), "Renewals of 10 keys", "nothing else to sign")
	repo.Branch("second", "second.txt", "more\n")
	check(t, os.Remove(s.Path("merge.intoto.jsonl")))
	merge(strings.Replace(lines[5], "feature", "second", 1), `countersign --home carol approve "$ID"`)
}

func TestTheUnitsAndTheComposeFile(t *testing.T) {
	t.Parallel()
	const page = "examples/deploy/README.md"
	line := commands(t, page, "Three services under Compose")[0]
	// The line's hosts are not ours to call, so this writes its files without waiting for them.
	flag := func(name string) string {
		return regexp.MustCompile("--" + name + ` (\S+)`).FindStringSubmatch(line)[1]
	}
	plan := team.Plan{URLs: map[string]string{team.Authority: flag("authority"), team.Gateway: flag("gateway"), team.Probe: flag("probe")}}
	example := found(t, plan, flag("repo"))
	got := testenv.ReadFile(t, example.Out, "compose.yaml")
	if os.Getenv("COUNTERSIGN_TEST_UPDATE") != "" {
		check(t, os.WriteFile("../../../examples/deploy/compose.yaml", got, 0o600))
	}
	if !bytes.Equal(got, testenv.ReadFile(t, "../../../examples/deploy/compose.yaml")) {
		t.Errorf("examples/deploy/compose.yaml is out of date: set COUNTERSIGN_TEST_UPDATE")
	}

	plan.OwnTLS, plan.URLs = true, map[string]string{team.Authority: "https://a.example.com", team.Gateway: "https://g.example.com", team.Probe: "https://p.example.com"}
	own := found(t, plan, "git@git.example.com:team/app.git")
	project, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{WorkingDir: own.Out, ConfigFiles: types.ToConfigFiles([]string{filepath.Join(own.Out, "compose.yaml")})})
	check(t, err)
	if g := project.Services["gateway"]; len(g.Secrets) != 4 || len(g.Ports) != 1 || len(g.Volumes) != 2 {
		t.Errorf("the gateway is %+v", g)
	}
	local := found(t, plan, `/srv/100% "git"/app`)
	if _, err := os.Stat(filepath.Join(local.Out, "compose.yaml")); err == nil {
		t.Error("a Compose file was written for a repository that no container can reach")
	}
	contains(t, string(testenv.ReadFile(t, local.Out, "systemd/countersign-gateway.service")), `ReadWritePaths="/srv/100%% \"git\"/app"`)

	var units []string
	for i, k := range []*team.Keeper{example, own, local} {
		for _, path := range testenv.Must(filepath.Glob(filepath.Join(k.Out, "systemd/*.service"))) {
			text := string(testenv.ReadFile(t, path))
			clitest.New(t).Must(append(strings.Fields(regexp.MustCompile(`ExecStart=\S+ (.*)`).FindStringSubmatch(text)[1]), "--help")...)
			units = append(units, clitest.New(t).Write(fmt.Sprint(i, filepath.Base(path)), strings.Replace(text, "/usr/local/bin/countersign", testenv.Must(os.Executable()), 1)))
		}
	}
	t.Run("systemd-analyze", func(t *testing.T) {
		out, err := exec.CommandContext(t.Context(), testenv.Program(t, "systemd-analyze"), append([]string{"verify", "--man=no"}, units...)...).CombinedOutput()
		if err != nil || len(units) != 9 || bytes.Contains(out, []byte("countersign")) {
			t.Errorf("%d units: %v\n%s", len(units), err, out)
		}
	})
}
