//go:build unix

package launch

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

// newHome returns a home with a key, and the folder that holds it.
func newHome(t *testing.T) (home, parent string) {
	parent = t.TempDir()
	home = filepath.Join(parent, "home")
	for _, dir := range []string{home, filepath.Join(parent, "docs")} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	targettest.WriteFile(t, filepath.Join(home, "key"), "CANARY")
	return home, parent
}

func run(t *testing.T, o Options, home, dir, script string, lent ...string) (string, error) {
	t.Helper()
	p, err := o.Ready(home, "sh", dir)
	if err != nil {
		return "", err
	}
	defer p.Close()
	var out strings.Builder
	cmd := p.Command(t.Context(), "-c", script)
	cmd.Stdout, cmd.Stderr = &out, &out
	if err = p.Start(cmd, lent...); err == nil {
		err = cmd.Wait()
	}
	return out.String(), err
}

func needLandlock(t *testing.T) {
	if !hasLandlock() {
		t.Skip("this system has no Landlock")
	}
}

func TestAProgramCannotReadTheHome(t *testing.T) {
	needLandlock(t)
	home, parent := newHome(t)
	if err := errors.Join(os.Symlink(home, parent+"/link"), os.Symlink(home+"/key", parent+"/keylink")); err != nil {
		t.Fatal(err)
	}
	for _, script := range []string{
		"cat home/key", "cat link/key", "cat keylink", "cat docs/../home/key", "ln home/key docs/key", "ln home/key key", "mv home/key docs/key",
		"cat /proc/$PPID/root$PWD/home/key", "head -c1 /proc/$PPID/environ >/dev/null", "true </proc/$PPID/mem",
		"for t in /proc/$PPID/task/*; do head -c1 $t/environ | grep -qa '' && exit 0; done; exit 1",
	} {
		if out, err := run(t, Options{}, parent+"/link", parent, script); err == nil || !strings.Contains(out, "denied") && !strings.Contains(out, "cross-device") && !strings.Contains(out, "Read-only") {
			t.Errorf("%s: %v, %s", script, err, out)
		}
	}
	if out, _ := run(t, Options{Unconfined: true}, home, parent, "cat home/key"); out != "CANARY" {
		t.Errorf("the operator accepted it, and it says %q", out)
	}
	if _, err := os.ReadFile(home + "/key"); err != nil {
		t.Errorf("the gateway confined itself: %v", err)
	}
}

func TestAProgramDoesItsWorkElsewhere(t *testing.T) {
	needLandlock(t)
	home, parent := newHome(t)
	targettest.WriteFile(t, parent+"/paid", "1\n")
	out, err := run(t, Options{Env: map[string]string{"P": parent}}, home, "", `set -e; test -z "$(ls -A)"; echo 2 >>$P/paid; echo new >$P/new; ls $P >/dev/null
		f=$(mktemp); echo 3 >$f; mkdir $P/docs/sub; mv $f $P/docs/sub/f; cat $P/paid $P/docs/sub/f; pwd`)
	dir, ok := strings.CutPrefix(strings.TrimSpace(out), "1\n2\n3\n")
	if err != nil || !ok || strings.HasPrefix(dir, home) {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("%s was left behind", dir)
	}
	_, err = run(t, Options{}, home, home, "true")
	targettest.WantReason(t, err, attest.BadInput)
}

func TestWithoutLandlockItTakesAnotherUserOrTheOperatorsWord(t *testing.T) {
	defer func() { canConfine = hasLandlock }()
	canConfine = func() bool { return false }
	home, _ := newHome(t)
	_, err := run(t, Options{}, home, "", "true")
	targettest.WantReason(t, err, Unconfined)
	_, err = run(t, Options{User: strconv.Itoa(os.Geteuid())}, home, "", "true")
	targettest.WantReason(t, err, attest.BadInput)
	if out, err := run(t, Options{Unconfined: true}, home, "", "true"); err != nil {
		t.Error(err, out)
	}
	if os.Geteuid() != 0 {
		t.Skip("only root can start a program as another user")
	}
	if out, _ := run(t, Options{User: "nobody"}, home, "", "touch f && id -un; cat "+home+"/key"); !strings.HasPrefix(out, "nobody\n") || strings.Contains(out, "CANARY") {
		t.Errorf("it says %q", out)
	}
}
