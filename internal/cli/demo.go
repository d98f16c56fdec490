package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
)

func (a *app) demoCommand() *cobra.Command {
	return shell.Command("demo [DIR]", "Tell the whole story on a real git repository, in a new folder", "countersign demo", 0, 1, func(args []string) error {
		dir, err := demoDir(args)
		if err != nil {
			return err
		}
		d := &demo{app: a, dir: dir}
		root := d.tell()
		if d.err != nil {
			return d.err
		}
		packet := d.path("packet.intoto.jsonl")
		return a.Result(map[string]string{"root": root, "packet": packet, "dir": dir},
			fmt.Sprintf("\nCheck it yourself:\n  countersign verify %s --root %s", packet, root))
	})
}

func demoDir(args []string) (string, error) {
	if len(args) == 0 {
		return os.MkdirTemp("", "countersign-demo-")
	}
	if entries, _ := os.ReadDir(args[0]); len(entries) > 0 {
		return "", attest.BadInput.Errorf("%s is not empty: name a new folder", args[0])
	}
	if err := os.MkdirAll(args[0], 0o750); err != nil {
		return "", err
	}
	return filepath.Abs(args[0])
}

// A demo runs the real commands, and stops at the first that surprises it.
type demo struct {
	*app
	dir string
	ids []string // to shorten in what is shown
	err error
}

func (d *demo) path(name string) string { return filepath.Join(d.dir, name) }

func (d *demo) tell() (root string) {
	repo, packet, journal := d.path("repo"), d.path("packet.intoto.jsonl"), d.path("journal.jsonl")
	propose := func(branch string) string {
		return d.must(0, "propose", "git.merge", "--arg", "repo="+repo, "--arg", "base=main", "--arg", "head="+branch)
	}
	d.makeRepo(repo)

	d.chapter("A team lets its agent merge only when both Alice and Bob have signed.")
	root = d.must(0, "init", "--approver", "alice", "--approver", "bob", "--threshold", "2", "--repo", repo)
	id := propose("feature")
	d.must(3, "run", id)

	d.chapter("They read the diff, and each signs that exact merge.")
	d.must(0, "approve", id, "--as", "alice", "--yes")
	d.quietly(0, "approve", id, "--as", "bob", "--yes")

	d.chapter("The gateway pushes once, and a probe with another key sees it land. A replay is refused.")
	d.must(0, "run", id, "-o", packet)
	d.must(1, "run", id)

	d.chapter("A stranger checks the packet offline, with nothing but the fingerprint.")
	d.must(0, "verify", packet, "--root", root)

	d.chapter("Someone edits the packet to say that Carol approved. It is caught.")
	d.tamper(packet, d.path("tampered.intoto.jsonl"))
	d.quietly(1, "verify", d.path("tampered.intoto.jsonl"), "--root", root)

	d.chapter("Bob approves a second merge and then leaves. That one stops, and the first stays valid.")
	next := propose("hotfix")
	d.quietly(0, "approve", next, "--as", "alice", "--yes")
	d.quietly(0, "approve", next, "--as", "bob", "--yes")
	d.must(0, "revoke", "bob", "--reason", "retired")
	d.must(1, "run", next)
	d.must(0, "journal", "export", "-o", journal, packet)
	d.quietly(0, "verify", packet, "--root", root, "--journal", journal)

	d.chapter("Had his key been stolen long ago, this is what revoking it for all time would void.")
	d.must(0, "revoke", "bob", "--reason", "compromised", "--all", "--dry-run")
	return root
}

func (d *demo) chapter(text string) { d.show("\n# " + text + "\n") }

func (d *demo) show(text string) {
	if d.err != nil {
		return
	}
	text = strings.ReplaceAll(text, d.dir+string(filepath.Separator), "")
	for _, id := range d.ids {
		text = strings.ReplaceAll(text, id, attest.ID(id).Short())
	}
	if d.JSON {
		fmt.Fprint(d.Stderr, text)
	} else {
		fmt.Fprint(d.Stdout, text)
	}
}

// must runs a command, shows all that it says, and returns its result.
func (d *demo) must(exit int, args ...string) string {
	stdout, stderr := d.countersign(exit, args)
	d.show(indent(stderr+stdout, "  "))
	result := strings.TrimSpace(stdout)
	if args[0] == "propose" {
		d.ids = append(d.ids, result)
	}
	return result
}

// quietly runs a command and shows only its last word.
func (d *demo) quietly(exit int, args ...string) {
	stdout, stderr := d.countersign(exit, args)
	line, _, _ := strings.Cut(stdout, "\n")
	if talk := slices.Collect(strings.Lines(stderr)); len(talk) > 0 {
		line = talk[len(talk)-1]
	}
	d.show(indent(line, "  "))
}

func (d *demo) countersign(exit int, args []string) (stdout, stderr string) {
	if d.err != nil {
		return "", ""
	}
	d.show("$ countersign " + strings.Join(args, " ") + "\n")
	var out, talk strings.Builder
	env := Env{Stdin: strings.NewReader(""), Stdout: &out, Stderr: &talk, Now: d.Now}
	if got := Run(d.ctx, append(args, "--home", d.path("home")), env); got != exit {
		d.err = fmt.Errorf("the demo expected %s to exit with %d, and got %d: %s", args[0], exit, got, &talk)
	}
	return out.String(), talk.String()
}

func (d *demo) makeRepo(repo string) {
	git := func(args ...string) {
		if d.err != nil {
			return
		}
		cmd := exec.CommandContext(d.ctx, "git", append([]string{"-C", repo, "-c", "user.name=Demo", "-c", "user.email=demo@example.com"}, args...)...)
		cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
		cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			d.err = fmt.Errorf("the demo needs git: %w: %s", err, out)
		}
	}
	commit := func(file, text, message string) {
		if d.err == nil {
			d.err = os.WriteFile(filepath.Join(repo, file), []byte(text), 0o600)
		}
		git("add", file)
		git("commit", "-m", message)
	}
	d.err = os.Mkdir(repo, 0o750)
	git("init", "--initial-branch=main")
	commit("limits.conf", "currency = EUR\nrefund_limit = 100\n", "Set the limits")
	git("switch", "-c", "feature")
	commit("limits.conf", "currency = EUR\nrefund_limit = 250\n", "Raise the refund limit")
	git("switch", "-c", "hotfix", "main")
	commit("retry.conf", "attempts = 3\n", "Retry three times")
	git("switch", "main")
}

// tamper copies a packet, with another name in Bob's certificate.
func (d *demo) tamper(from, to string) {
	if d.err != nil {
		return
	}
	set, err := d.ReadSet(from)
	if d.err = err; err != nil {
		return
	}
	data := set.Bytes()
	for e := range set.All() {
		genuine := format.Bytes(e)
		data = bytes.Replace(data, encode(genuine), encode(bytes.Replace(genuine, []byte(`"principal":"bob"`), []byte(`"principal":"carol"`), 1)), 1)
	}
	d.err = d.Write(to, data)
}

func encode(payload []byte) []byte { return base64.StdEncoding.AppendEncode(nil, payload) }
