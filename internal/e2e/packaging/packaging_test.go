// These tests install Countersign as its users do, from a copy of this checkout.
// They compile with the settings of the go command that runs them, so that they
// find every other module in its build cache.
package packaging_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

const module = "github.com/countersign/countersign"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns the output of a program that must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	var talk strings.Builder
	cmd.Dir, cmd.Stderr = dir, &talk
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, &talk)
	}
	return strings.TrimSpace(string(out))
}

// publish commits a copy of the checkout, and has git find the module's URL
// there. From then on the go command fetches nothing else.
func publish(t *testing.T) (repo string) {
	t.Helper()
	if info, _ := debug.ReadBuildInfo(); testing.Short() || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("it builds the program, which -short and -race have no use for")
	}
	if runtime.GOOS == "windows" {
		t.Skip("it unpacks a tar archive")
	}
	run(t, "../../..", "go", "mod", "graph") // which puts every go.mod file in the module cache
	run(t, "../../..", "go", "list", "-deps", "./cmd/...", "./internal/e2e/packaging/...")
	repo = t.TempDir()
	checkout := os.DirFS("../../..")
	must(t, fs.WalkDir(checkout, ".", func(name string, d fs.DirEntry, err error) error {
		switch skip := slices.Contains([]string{".git", ".countersign", ".manual", "dist", "node_modules", "testdata"}, filepath.Base(name)); {
		case err != nil:
			return err
		case skip && d.IsDir():
			return fs.SkipDir
		case d.IsDir():
			return os.MkdirAll(filepath.Join(repo, name), 0o700)
		case skip || !d.Type().IsRegular():
			return nil
		}
		return os.WriteFile(filepath.Join(repo, name), testenv.ReadFile(t, "../../..", name), 0o600)
	}))
	config := filepath.Join(t.TempDir(), "gitconfig")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "[user]\nname = Test\nemail = test@example.com\n[url %q]\ninsteadOf = https://%s\n", "file://"+repo, module), 0o600))
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": config, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "file",
		// One source then gives one commit, whose packages stay in the build cache.
		"GIT_AUTHOR_DATE": "2026-01-01T00:00:00Z", "GIT_COMMITTER_DATE": "2026-01-01T00:00:00Z",
		"GOPROXY": "off", "GOSUMDB": "off", "GONOPROXY": module, "GOWORK": "off",
	} {
		t.Setenv(name, value)
	}
	run(t, repo, "git", "init", "--initial-branch=main")
	run(t, repo, "git", "add", ".")
	run(t, repo, "git", "commit", "-m", "Release")
	return repo
}

// demo runs the programs installed in a folder: the full one tells its story in
// an empty folder, and both verify what that leaves.
func demo(t *testing.T, installed, version string) {
	t.Helper()
	dir, full, small := t.TempDir(), filepath.Join(installed, "countersign"), filepath.Join(installed, "countersign-verify")
	for _, program := range []string{full, small} {
		if got := run(t, dir, program, "version"); !strings.HasPrefix(got, filepath.Base(program)+" "+version+" ") {
			t.Errorf("version printed %q, want %s", got, version)
		}
	}
	story := run(t, dir, full, "demo", "story")
	last := strings.Fields(story[strings.LastIndex(story, "\n"):])
	args := []string{"verify", "story/packet.intoto.jsonl", "--root", last[len(last)-1]}
	want := run(t, dir, full, args...)
	if !strings.Contains(want, ": valid\n") {
		t.Errorf("the demo's packet: %s", want)
	}
	if got := run(t, dir, small, args[1:]...); got != want {
		t.Errorf("the small program says %s", got)
	}
}

func TestReleaseArchive(t *testing.T) {
	goreleaser := testenv.Program(t, "goreleaser")
	repo := publish(t)
	run(t, repo, "git", "remote", "add", "origin", "https://example.com/team/countersign.git")
	run(t, repo, "git", "tag", "v0.0.1")
	run(t, repo, goreleaser, "check")

	var config map[string]any
	must(t, yaml.Unmarshal(testenv.ReadFile(t, repo, ".goreleaser.yaml"), &config))
	target := runtime.GOOS + "_" + runtime.GOARCH
	for _, each := range config["builds"].([]any) {
		build := each.(map[string]any)
		build["targets"] = []string{target}
		delete(build, "env")
		delete(build, "flags")
	}
	text, err := yaml.Marshal(config)
	must(t, err)
	narrowed := filepath.Join(t.TempDir(), "goreleaser.yaml")
	must(t, os.WriteFile(narrowed, text, 0o600))
	run(t, repo, goreleaser, "release", "--config", narrowed, "--skip=publish,announce")

	name := "countersign_0.0.1_" + target + ".tar.gz"
	want := fmt.Sprintf("%x  %s\n", sha256.Sum256(testenv.ReadFile(t, repo, "dist", name)), name)
	if got := string(testenv.ReadFile(t, repo, "dist", "checksums.txt")); got != want {
		t.Errorf("checksums.txt has %q, want %q", got, want)
	}
	dir := t.TempDir()
	run(t, dir, "tar", "xzf", filepath.Join(repo, "dist", name))
	must(t, os.RemoveAll(repo))
	demo(t, dir, "v0.0.1")
	for file, text := range map[string]string{
		"man/countersign.1": "countersign-attest", "man/countersign-bundle-verify.1": "--certificate-identity",
		"man/countersign-verify.1":     "--allow-stale",
		"completions/countersign.bash": "__complete", "completions/_countersign": "#compdef countersign",
		"completions/countersign.fish": "complete -c countersign", "completions/countersign.ps1": "Register-ArgumentCompleter",
		"examples/release/policy.yaml": "gatedPermission", "docs/releases.md": "cosign",
	} {
		if !strings.Contains(string(testenv.ReadFile(t, dir, file)), text) {
			t.Errorf("%s lacks %q", file, text)
		}
	}
	if got := run(t, dir, "./countersign", "__complete", "bundle", "v"); !strings.HasPrefix(got, "verify\t") {
		t.Errorf("a shell would complete `bundle v` with %q", got)
	}
}

const importer = `package main

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/verify"
)

func main() {
	_, err := gateway.New(gateway.Config{})
	fmt.Println(verify.Packet(attest.NewSet(), verify.Options{}).Verdict, err != nil)
}
`

func TestFromGitURL(t *testing.T) {
	repo := publish(t)
	commit := run(t, repo, "git", "rev-parse", "HEAD")
	version := "v0.0.0-20260101000000-" + commit[:12]
	cache := run(t, repo, "go", "env", "GOMODCACHE")
	t.Cleanup(func() {
		litter, _ := filepath.Glob(filepath.Join(cache, "cache", "download", module, "@v", version+".*"))
		for _, path := range append(litter, filepath.Join(cache, module+"@"+version)) {
			os.RemoveAll(path)
		}
	})
	t.Run("go install", func(t *testing.T) {
		dir := t.TempDir()
		t.Setenv("GOBIN", dir)
		run(t, dir, "go", "install", "-modcacherw", module+"/cmd/...@"+version)
		demo(t, dir, version)
	})
	t.Run("another module", func(t *testing.T) {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(importer), 0o600))
		run(t, dir, "go", "mod", "init", "example.com/importer")
		run(t, dir, "go", "mod", "edit", "-require", module+"@"+version)
		if got := run(t, dir, "go", "run", "-mod=mod", "-modcacherw", "."); got != "invalid true" {
			t.Errorf("it printed %q, and should find an empty packet invalid and an empty gateway wanting", got)
		}
		for dep := range strings.Lines(run(t, dir, "go", "list", "-deps", ".")) {
			if strings.Contains(dep, "sigstore") || strings.Contains(dep, "sqlite") || strings.Contains(dep, "cel-go") {
				t.Errorf("verify and gateway bring in %s", dep)
			}
		}
	})
}
