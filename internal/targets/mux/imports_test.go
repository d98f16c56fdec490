package mux_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

// What these packages know of a kind of target, they are handed.
func TestTheRestDependsOnNoDriver(t *testing.T) {
	const internal = "github.com/countersign/countersign/internal/"
	list := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`,
		"./policy/...", "./client/...", "./authority/...", "./inbox/brief", "./inbox/notify", "./inbox/web")
	list.Dir = "../.."
	for line := range strings.Lines(string(testenv.Must(list.Output()))) {
		names := strings.Fields(strings.ReplaceAll(line, internal, ""))
		for _, dep := range names[1:] {
			if strings.HasPrefix(dep, "targets/") && dep != "targets/launch" {
				t.Errorf("%s depends on %s", names[0], dep)
			}
		}
		if strings.HasPrefix(names[0], "inbox/") && slices.Contains(names, "authority") {
			t.Errorf("%s depends on the authority, and not only on its interface", names[0])
		}
	}
}
