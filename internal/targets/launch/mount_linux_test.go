package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func needMounts(t *testing.T) {
	needLandlock(t)
	if !mayMount() && !mayEnterNamespace() {
		t.Skip("this account can mount nothing, even in a user namespace")
	}
}

func TestAProgramCannotChangeTheHome(t *testing.T) {
	needMounts(t)
	for _, script := range []string{
		"echo x >>home/key", ": >home/key", "rm home/key", "touch home/new", "chmod 644 home/key", "echo x >new; mv new home/key",
		"mv home old", `mv "$PWD" "$PWD.old"`, `echo x >>"/proc/$PPID/root$PWD/home/key"`,
	} {
		home, parent := newHome(t)
		if out, err := run(t, Options{}, home, parent, script); err == nil {
			t.Errorf("%s succeeded: %s", script, out)
		}
		if key, err := os.ReadFile(home + "/key"); string(key) != "CANARY" {
			t.Errorf("%s left %q, %v", script, key, err)
		}
		targettest.WriteFile(t, home+"/later", "the gateway still writes there")
	}
}

func TestAProgramKeepsNoRightToMount(t *testing.T) {
	needMounts(t)
	home, _ := newHome(t)
	out, err := run(t, Options{}, home, "", "grep CapPrm /proc/self/status")
	var held uint64
	if _, bad := fmt.Sscanf(out, "CapPrm: %x", &held); err != nil || bad != nil || held&(1<<unix.CAP_SYS_ADMIN) != 0 {
		t.Errorf("%v: %s", err, out)
	}
}

func TestOnlyWhatIsLentIsOpen(t *testing.T) {
	needMounts(t)
	home, parent := newHome(t)
	if err := errors.Join(os.Mkdir(home+"/lent", 0o700), os.Symlink(home+"/key", parent+"/swapped")); err != nil {
		t.Fatal(err)
	}
	const script = "echo mine >home/lent/f; cat home/lent/f home/key 2>/dev/null; touch home/new 2>/dev/null || echo closed"
	if out, err := run(t, Options{}, home, parent, script, home+"/lent", parent+"/swapped", home, parent); out != "mine\nclosed\n" {
		t.Errorf("%v: %s", err, out)
	}
}

func TestAFileThatIsNoProgramDoesNotStart(t *testing.T) {
	home, parent := newHome(t)
	if err := os.WriteFile(parent+"/text", []byte("text"), 0o700); err != nil {
		t.Fatal(err)
	}
	p := testenv.Must(Options{Unconfined: !hasLandlock()}.Ready(home, parent+"/text", parent))
	defer p.Close()
	cmd := p.Command(t.Context())
	if err := p.Start(cmd); err == nil || cmd.Process != nil {
		t.Errorf("it seems to have started: %v", err)
	}
}

// Root mounts without a user namespace, so it runs these tests again as nobody.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already ran as one")
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v")
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Error(err)
	}
}
