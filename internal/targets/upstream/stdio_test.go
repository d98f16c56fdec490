package upstream

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestStrayLinesAreSkippedAndLogged(t *testing.T) {
	t.Setenv("KEPT", "s3cret-one\ns3cret-two")
	s := old(t, "chatters")
	s.Secrets = map[string]targets.Secret{"TOKEN": {Env: "KEPT"}}
	d, file := driver(t, s), testenv.Must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer file.Close()
	d.Log = slog.New(slog.NewTextHandler(file, nil))
	a := echo(t, d)
	a.Send(a.Prepare(), gateway.Acknowledged)
	log := string(testenv.Must(os.ReadFile(file.Name())))
	if !strings.Contains(log, `server=old line="my key is [credential]"`) || strings.Contains(log, "s3cret") || strings.Contains(log, "\x1b") {
		t.Errorf("the log is:\n%s", log)
	}

	s.Env[manner] = "chatters and quits"
	if _, err := driver(t, s).Catalog(t.Context(), "old"); err == nil || !strings.Contains(err.Error(), "standard output") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("one that only chatters: %v", err)
	}
}

func TestAServerThatWillNotExitIsKilled(t *testing.T) {
	t.Parallel()
	d := driver(t, old(t, "lingers"))
	echo(t, d)
	session := d.links["old"].current
	if err := session.Close(); err == nil || !strings.Contains(err.Error(), "killed") && !strings.Contains(err.Error(), "exit status") {
		t.Errorf("it ended with %v", err)
	}
}
