package conformance

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A verifier is a command that takes the arguments of countersign verify.
type verifier func(t *testing.T, args ...string) (stdout string, exit int)

func goVerifier(t *testing.T, args ...string) (string, int) {
	var stdout, stderr strings.Builder
	exit := cli.Run(t.Context(), append([]string{"verify"}, args...), cli.Env{Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr, Now: time.Now})
	return stdout.String(), exit
}

// independent finds each of the other verifiers, or skips for want of it.
var independent = map[string]func(*testing.T) verifier{
	"typescript": func(t *testing.T) verifier {
		if _, err := os.Stat("../../../verify/typescript/dist/cli.js"); err != nil {
			testenv.Absent(t, "the build of verify/typescript")
		}
		return program("../../../verify/typescript", testenv.Program(t, "node"), "dist/cli.js")
	},
	"python": func(t *testing.T) verifier {
		for _, python := range []string{"/usr/bin/python3", "python3"} {
			if exec.CommandContext(t.Context(), python, "-c", "import cryptography").Run() == nil {
				return program("../../../verify/python", python, "-X", "pycache_prefix="+t.TempDir(), "-m", "countersign_verify")
			}
		}
		testenv.Absent(t, "python3 with cryptography")
		return nil
	},
}

func program(dir, name string, first ...string) verifier {
	return func(t *testing.T, args ...string) (string, int) {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), name, append(first[:len(first):len(first)], args...)...)
		cmd.Dir, cmd.Stderr = dir, &stderr
		stdout, err := cmd.Output()
		if len(stdout) == 0 {
			t.Fatalf("%s printed no result: %v\n%s", name, err, &stderr)
		}
		return string(stdout), cmd.ProcessState.ExitCode()
	}
}

// outcome is all of a report but its messages, which each verifier words for itself.
func outcome(t *testing.T, line string) (report map[string]any, canonical string) {
	if err := json.Unmarshal([]byte(line), &report); err != nil {
		t.Fatalf("%v: %s", err, line)
	}
	delete(report, "message")
	if action, ok := report["action"].(map[string]any); ok {
		delete(action, "seen")
	}
	checks, _ := report["checks"].([]any)
	for _, check := range checks {
		delete(check.(map[string]any), "message")
	}
	return report, string(get(json.Marshal(report, json.Deterministic(true))))
}

// reports returns a verifier's report on each of so many packets, and counts their reasons.
func reports(t *testing.T, v verifier, args []string, packets int) (all []string, reasons map[any]int) {
	stdout, _ := v(t, args...)
	reasons = map[any]int{}
	for line := range strings.Lines(stdout) {
		report, canonical := outcome(t, line)
		all = append(all, canonical)
		reasons[report["reason"]]++
	}
	if len(all) != packets {
		t.Fatalf("%d reports on %d packets:\n%.500s", len(all), packets, stdout)
	}
	return all, reasons
}

// run returns a verifier's report on a case, and the state that it leaves.
func (c testCase) run(t *testing.T, v verifier) (report, state string) {
	abs := func(name string) string { return get(filepath.Abs(filepath.Join(suiteDir, name))) }
	args := []string{abs(c.Packet), "--root", string(c.Root), "--at", c.At.String(), "--json"}
	if c.Journal != "" {
		args = append(args, "--journal", abs(c.Journal))
	}
	if c.Artifact != "" {
		args = append(args, "--artifact", abs(c.Artifact))
	}
	if c.Witnesses != "" {
		args = append(args, "--witness-policy", abs(c.Witnesses))
	}
	if c.AllowStale {
		args = append(args, "--allow-stale")
	}
	stateFile := filepath.Join(t.TempDir(), "state.json")
	if c.State != "" {
		write(t, stateFile, string(testenv.ReadFile(t, suiteDir, c.State)))
	}
	stdout, exit := v(t, append(args, "--state", stateFile)...)
	got, report := outcome(t, stdout)
	if reason, _ := got["reason"].(string); got["verdict"] != c.Verdict || attest.Reason(reason) != c.Reason || exit != c.Exit {
		t.Errorf("%s: want %s, %q, exit %d; got exit %d and\n%s", c.Name, c.Verdict, c.Reason, c.Exit, exit, stdout)
	}
	if c.Custody != "" && got["custody"] != c.Custody {
		t.Errorf("%s: want the custody %s, and got %v", c.Name, c.Custody, got["custody"])
	}
	if _, err := os.Stat(stateFile); err != nil { // which means the same as no marks
		write(t, stateFile, `{"version":1,"heads":[]}`)
	}
	_, state = outcome(t, string(testenv.ReadFile(t, stateFile)))
	return report, state
}

func write(t *testing.T, path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestGoGivesEachVerdict(t *testing.T) {
	for _, c := range storedCases(t) {
		c.run(t, goVerifier)
	}
}

// eachIndependent runs a test for each of the other verifiers.
func eachIndependent(t *testing.T, test func(*testing.T, verifier)) {
	if testenv.Race {
		t.Skip("the race detector has nothing to say about other programs")
	}
	for name, find := range independent {
		t.Run(name, func(t *testing.T) { test(t, find(t)) })
	}
}

func TestTheOthersGiveTheSameReports(t *testing.T) {
	t.Parallel()
	eachIndependent(t, func(t *testing.T, v verifier) {
		// To start a program takes far longer than a case, so most that can share a run do.
		cases, shared := storedCases(t), []string{}
		first := cases[0]
		for i, c := range cases {
			if i%10 != 0 && c.Root == first.Root && c.At == first.At && c.Journal+c.Artifact+c.State+c.Witnesses == "" && !c.AllowStale && c.Exit != 2 {
				shared = append(shared, get(filepath.Abs(filepath.Join(suiteDir, c.Packet))))
				continue
			}
			if i%5 != 0 && os.Getenv("COUNTERSIGN_TEST_ALL") != "1" {
				continue // each verifier's own tests run every case
			}
			wantReport, wantState := c.run(t, goVerifier)
			if report, state := c.run(t, v); report != wantReport || state != wantState {
				t.Errorf("%s:\n got %s\n     %s\nwant %s\n     %s", c.Name, report, state, wantReport, wantState)
			}
		}
		args := append([]string{"--root", string(first.Root), "--at", first.At.String(), "--json"}, shared...)
		want, _ := reports(t, goVerifier, args, len(shared))
		got, _ := reports(t, v, args, len(shared))
		for i := range shared {
			if got[i] != want[i] {
				t.Errorf("got %s\nwant %s", got[i], want[i])
			}
		}
		t.Logf("%d of %d cases shared a run", len(shared), len(cases))
	})
}
