package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/launch"
)

// A workspace is a bare repository that serves one operation on one remote.
//
// Its refs, configuration and new objects are its own. All that it shares is a
// store of fetched packs, which git adds to atomically, so there is no lock to
// wait for and none that a killed process could leave behind.
type workspace struct {
	repo    string
	dir     string
	store   string
	config  []string // key=value
	secrets targets.Secrets
	process *launch.Process
	lent    []string     // all that git may use in the home
	turn    *flock.Flock // held by a queued merge
}

func (d *Driver) open(repo string) (*workspace, error) {
	remote, ok := d.remotes[repo]
	if !ok {
		return nil, attest.TargetNotListed.Errorf("the repository %.200q is not listed under targets in config.yaml", repo)
	}
	dir, err := targets.Scratch(d.cache)
	if err != nil {
		return nil, err
	}
	name := format.Sum([]byte(repo)).Hex()[:32]
	w := &workspace{repo: repo, dir: dir, store: filepath.Join(d.cache, "git", name), config: []string{
		"core.quotePath=false",
		"fetch.unpackLimit=1", // a pack is synced to disk, and loose objects are not
		"gc.auto=0",
		"maintenance.auto=false",
		"http.followRedirects=false",
		"http.lowSpeedLimit=1",
		"http.lowSpeedTime=60",
	}}
	if err := w.create(); err != nil {
		w.Close()
		return nil, err
	}
	if err := w.authenticate(remote, d.home); err != nil {
		w.Close()
		return nil, err
	}
	if err := w.confine(remote, d.home); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// confine keeps git from the home. A local remote's hooks run under it, and can
// change the workspace, so every command there is confined as they are.
func (w *workspace) confine(r Remote, home string) (err error) {
	w.process, err = launch.Options{Unconfined: r.Unconfined}.ReadyFixed(home, "git", w.dir)
	if err != nil {
		return err
	}
	// In a user namespace, ssh would not take root's configuration files for root's.
	w.process.Trusted = !isLocal(r.Repo)
	w.lent = append(r.files(home), w.dir, w.store)
	return nil
}

// create lays out an empty repository that borrows the store's objects.
func (w *workspace) create() error {
	for _, dir := range []string{filepath.Join(w.store, "pack"), filepath.Join(w.dir, "objects", "info"), filepath.Join(w.dir, "refs")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if err := w.write("HEAD", "ref: refs/heads/none\n"); err != nil {
		return err
	}
	if err := w.write("objects/info/alternates", "../../../git/"+filepath.Base(w.store)+"\n"); err != nil {
		return err
	}
	return w.setFormat("sha1")
}

func (w *workspace) setFormat(hash string) error {
	return w.write("config", "[core]\nbare = true\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = "+hash+"\n")
}

// Close removes the workspace. What it cannot remove, a later one sweeps.
func (w *workspace) Close() {
	if w.process != nil {
		w.process.Close()
	}
	if w.turn != nil {
		_ = w.turn.Close()
	}
	_ = os.RemoveAll(w.dir)
}

// command returns a git command that nothing of the user's can sway: it sees
// no configuration, attributes, hooks or variables but those set here.
func (w *workspace) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := w.commandIn(ctx, w.dir, args...)
	cmd.Env = append(cmd.Env, "GIT_DIR=.", fmt.Sprint("GIT_CONFIG_COUNT=", len(w.config)))
	for i, setting := range w.config {
		key, value, _ := strings.Cut(setting, "=")
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, value))
	}
	return cmd
}

// commandIn returns a git command for whichever repository a folder belongs to.
func (w *workspace) commandIn(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := w.process.Command(ctx, args...)
	cmd.Dir, cmd.Env = dir, append(w.environment(), cmd.Env...)
	cmd.WaitDelay = 2 * time.Second // ssh or a hook may outlive git and hold its pipes
	return cmd
}

func (w *workspace) environment() []string {
	return append(
		targets.Environment("SSH_AUTH_SOCK", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"),
		"HOME="+w.dir, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=file:ssh:http:https",
	)
}

// A failure is a git command that did not succeed.
type failure struct {
	status int // -1 if it did not start, or was killed
	said   string
}

func (f *failure) Error() string { return f.said }

func exited(err error, status int) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.status == status
}

// output runs cmd and returns what it printed, even if it fails.
func (w *workspace) output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stderr = &stderr
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	err := w.process.Start(cmd, w.lent...)
	if err == nil {
		err = cmd.Wait()
	}
	out := strings.TrimSuffix(stdout.String(), "\n")
	if err == nil || errors.Is(err, exec.ErrWaitDelay) && stdout.Len() > 0 {
		return out, nil
	}
	return out, &failure{cmd.ProcessState.ExitCode(), w.secrets.Quote(cmp.Or(stderr.String(), err.Error()))}
}

func (w *workspace) git(ctx context.Context, args ...string) (string, error) {
	return w.output(w.command(ctx, args...))
}

// broken words a failure of git on this machine, which says nothing of the action.
func (w *workspace) broken(err error) error {
	return attest.Unavailable.Errorf("git failed: %v (it must be 2.38 or later; its cache, %s, can be deleted)", err, w.store)
}
