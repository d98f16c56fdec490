//go:build unix

package git

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

// Whichever moment a process dies at, the next must be able to use its cache.
func TestCacheSurvivesSIGKILL(t *testing.T) {
	cache, dir := os.Getenv("VICTIM_CACHE"), os.Getenv("VICTIM_REPO")
	plan := func() *targettest.Action {
		d, err := New([]Remote{{Repo: dir}}, cache, cache)
		if err != nil {
			t.Fatal(err)
		}
		return targettest.MustPropose(t, d, Tool(), merge(dir, "main", "feature"))
	}
	if cache != "" {
		fmt.Println("started")
		plan()
		return
	}
	repo := targettest.NewRepo(t)
	cache, dir = t.TempDir(), repo.Dir
	began := time.Now()
	plan()
	took := time.Since(began)
	const moments = 12
	for i := range moments {
		repo.Commit("feature", "count", fmt.Sprint(i))
		victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), "VICTIM_CACHE="+cache, "VICTIM_REPO="+dir)
		victim.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		out, _ := victim.StdoutPipe()
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
		_, _ = bufio.NewReader(out).ReadString('\n')
		time.Sleep(took / moments * time.Duration(i))
		_ = syscall.Kill(-victim.Process.Pid, syscall.SIGKILL)
		_ = victim.Wait()
		plan()
	}

	scratch, old := filepath.Join(cache, "scratch"), time.Now().Add(-48*time.Hour)
	targettest.WriteFile(t, filepath.Join(scratch, "abandoned", "HEAD"), "")
	if err := os.Chtimes(filepath.Join(scratch, "abandoned"), old, old); err != nil {
		t.Fatal(err)
	}
	a := plan()
	a.Send(a.Prepare(), gateway.Acknowledged)
	if _, err := os.Stat(filepath.Join(scratch, "abandoned")); err == nil {
		t.Error("an old workspace was not swept")
	}
}
