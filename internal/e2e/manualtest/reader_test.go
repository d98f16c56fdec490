package manualtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const asProgram = "COUNTERSIGN_TEST_AS_PROGRAM"

// TestMain makes the test binary double as countersign, which saves building that.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(shell.Main(withAnswers))
	}
	os.Exit(m.Run())
}

// withAnswers runs a command for a reader who says yes, and types a passphrase for all but an agent.
func withAnswers(ctx context.Context, args []string, env cli.Env) int {
	// A page that waits for what never comes must fail, and leave no process behind.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	env.Stdin = strings.NewReader("y\n")
	if !slices.Contains([]string{"guard", "call", "hook"}, args[0]) {
		env.Passphrase = "typed by the reader"
	}
	return cli.Run(ctx, args, env)
}

// A reader follows a page in one shell, in an empty folder. These are the manual's conventions:
//
//   - Each command in an sh block exits with 0, unless its comment says "exit N".
//   - Each line of a text block is in the output of the block before it, where "…" stands for anything.
//   - A yaml block that starts with a file's name in a comment is saved as that file.
type reader struct {
	t      *testing.T
	dir    string
	local  *strings.Replacer // puts something on this machine in place of each address on the page
	script strings.Builder
	shown  []string // for each block that is run, what the page says that it prints
}

const endOfBlock = "-- end of block --"

var (
	statedExit = regexp.MustCompile(`^ exit (\d)`)
	fileName   = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	elsewhere  = regexp.MustCompile(`https://[\w.]*example\.|/srv/|/var/www/`)
)

func (r *reader) read(b block) {
	text := r.local.Replace(b.text)
	switch b.language {
	case "sh":
		r.enter(text)
	case "text":
		r.shown[len(r.shown)-1] = text
	case "yaml":
		if name := fileName.FindStringSubmatch(text); name != nil {
			r.enter(fmt.Sprintf("cat > %s <<'EOF'\n%sEOF\n", name[1], text))
		}
	}
}

// enter adds commands to the script, each with a check of how it exits.
func (r *reader) enter(commands string) {
	file, err := syntax.NewParser(syntax.KeepComments(true), syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(commands), "")
	if err != nil {
		r.t.Fatalf("%v in:\n%s", err, commands)
	}
	for _, statement := range file.Stmts {
		want := "0"
		for _, comment := range statement.Comments {
			if stated := statedExit.FindStringSubmatch(comment.Text); stated != nil {
				want = stated[1]
			}
		}
		var command strings.Builder
		if err := syntax.NewPrinter().Print(&command, statement); err != nil {
			r.t.Fatal(err)
		}
		first, _, _ := strings.Cut(command.String(), "\n")
		fmt.Fprintf(&r.script, "%s\nexited $? %s %s\n", &command, want, quote(first))
	}
	fmt.Fprintf(&r.script, "echo %s\n", quote(endOfBlock))
	r.shown = append(r.shown, "")
}

func quote(text string) string { return testenv.Must(syntax.Quote(text, syntax.LangPOSIX)) }

// prelude gives the script its check, and the program.
const prelude = `exited() { [ "$1" = "$2" ] || { echo "exit $1, where the page says $2: $3"; exit 1; }; }
countersign() { ` + asProgram + `=1 "$TEST_BINARY" "$@"; }
`

// finish runs the script, and compares its output with the page.
func (r *reader) finish(sh string, env ...string) {
	if address := elsewhere.FindString(r.script.String()); address != "" {
		r.t.Fatalf("the page would reach %s, which is not the test's own", address)
	}
	cmd := exec.CommandContext(r.t.Context(), sh, "-c", prelude+r.script.String())
	cmd.Dir = r.dir
	cmd.Env = append(env, "PATH="+os.Getenv("PATH"), "HOME="+r.dir, "TMPDIR="+r.t.TempDir(),
		"TEST_BINARY="+testenv.Must(os.Executable()), "GIT_CONFIG_NOSYSTEM=1", "GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%v:\n%s", err, output)
	}
	printed := strings.Split(string(output), endOfBlock)
	for i, shown := range r.shown {
		for line := range strings.Lines(shown) {
			if !prints(printed[i], line) {
				r.t.Errorf("the page shows %q, and the commands print:\n%s", line, printed[i])
			}
		}
	}
}

// prints reports whether the output has this line, however its columns are spaced.
func prints(output, line string) bool {
	pattern := strings.Join(strings.Fields(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")), " +")
	return regexp.MustCompile(`(?m)^ *` + pattern + ` *$`).MatchString(output)
}
