package service_test

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// smallDisk returns a folder that is a file system of its own. To mount one, it
// runs the test again in a private namespace, and then returns "".
func smallDisk(t *testing.T) string {
	const marker = "COUNTERSIGN_TEST_NAMESPACE"
	if os.Getenv(marker) != "" {
		dir := t.TempDir()
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=24m"); err != nil {
			t.Skipf("no tmpfs can be mounted: %v", err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
		return dir
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || bytes.Contains(output, []byte("--- SKIP")) {
		t.Skipf("there is no user namespace in which to mount a disk: %v\n%s", err, output)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return ""
}

func TestAFullDiskTakesRevocations(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	t.Run("served", func(t *testing.T) { fullDisk(t, disk, true) })
	t.Run("embedded", func(t *testing.T) { fullDisk(t, disk, false) })
}

func fullDisk(t *testing.T, disk string, served bool) {
	h := clitest.New(t)
	h.Dir = testenv.Must(os.MkdirTemp(disk, "")) + "/home"
	defer os.RemoveAll(filepath.Dir(h.Dir))
	h.Must("init", "--approver", "alice", "--approver", "bob", "--approver", "carol")
	h.Publish(string(testenv.ReadFile(t, "../../examples/refund/policy.yaml")))
	get := func(string) string { return "" }
	if served {
		s := servicetest.Serve(t, h, "authority")
		defer s.Kill()
		get = func(path string) string {
			reply := testenv.Must(http.Get(s.URL + path)) //nolint:bodyclose // on the next line
			defer reply.Body.Close()
			return reply.Status + string(testenv.Must(io.ReadAll(reply.Body)))
		}
	}
	filler := testenv.Must(os.Create(h.Path("filler")))
	defer filler.Close()
	fill := func() {
		for {
			if _, err := filler.Write(make([]byte, 4096)); err != nil {
				return
			}
		}
	}
	for _, name := range []string{"bob", "carol"} {
		fill() // again, with what the last revocation left over
		h.Must("revoke", name, "--reason", "compromised")
	}
	contains(t, h.Fails(6, attest.Unavailable, servicetest.Refund("ord_1")...), "nearly full")
	h.Says(6, []string{"doctor"}, "nearly full")
	if served {
		eventually(t, "the authority is not ready", func() bool { return strings.HasPrefix(get("/readyz"), "503") })
		contains(t, get("/metrics"), "countersign_ready 0")
		contains(t, get("/metrics"), "countersign_ledger_free_bytes")
	}
	if err := filler.Truncate(0); err != nil {
		t.Fatal(err)
	}
	id := h.Must(servicetest.Refund("ord_1")...)
	h.Fails(1, attest.Revoked, "approve", id, "--as", "carol", "--yes")
	if size := testenv.Must(os.Stat(filepath.Join(h.Dir, "ledger.db.reserve"))).Size(); size != 4<<20 {
		t.Errorf("the reserve has %d bytes once there is room", size)
	}
}
