// Package shell is what the commands of both programs stand on. Results go to
// standard output and talk to standard error, and the exit code follows from an
// error's kind.
package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
)

// Env is what a command sees of its process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Now            func() time.Time
	Passphrase     string // by default, $COUNTERSIGN_PASSPHRASE
}

// Main calls run with the arguments and streams of this process, and returns
// its exit code. A signal cancels the context.
func Main(run func(context.Context, []string, Env) int) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	return run(ctx, os.Args[1:], Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Now: time.Now})
}

// A Shell is one run of a program.
type Shell struct {
	Env
	Name     string // of the program
	Context  context.Context
	Input    *bufio.Reader // standard input, which nothing may read around this buffer
	JSON     bool          // results are printed as JSON
	Answered bool          // standard output has had its result
}

// New returns the shell for one run of the program with this name.
func New(ctx context.Context, name string, env Env) *Shell {
	return &Shell{Env: env, Name: name, Context: ctx, Input: bufio.NewReader(env.Stdin)}
}

// Root makes a command the program's own: it gains --json and --version, and
// every flag under it is guarded. Call it once the tree of commands is whole.
func (s *Shell) Root(root *cobra.Command) *cobra.Command {
	root.Version = thisBuild().Version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetOut(s.Stdout)
	root.SetErr(s.Stderr)
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, c.CommandPath())
	})
	root.PersistentFlags().BoolVar(&s.JSON, "json", false, "print the result, or the error, as JSON")
	guardFlags(root)
	return root
}

// ExitCodes is what each program's help says of them.
const ExitCodes = `Exit codes: 0 done, 1 a definite no, 2 wrong usage or unreadable input,
3 waiting, 4 authentic but not confirmed, 5 cannot tell, 6 unreachable.`

// An ExitCode ends a command that has already said all there is to say.
type ExitCode int

func (e ExitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Exit reports the error with which a command ended, if any, and returns the exit code.
func (s *Shell) Exit(err error) int {
	if exit, ok := errors.AsType[ExitCode](err); ok {
		return int(exit)
	}
	if err != nil {
		s.Complain(err)
	}
	return attest.ExitCode(err)
}

// Complain reports an error, and with --json prints it as the result if there is none yet.
func (s *Shell) Complain(err error) {
	if s.Context.Err() != nil {
		s.Say("%s: interrupted", s.Name)
	}
	failure := &attest.Error{Reason: attest.ReasonOf(err), Message: err.Error(), Waiting: attest.KindOf(err) == attest.Waiting}
	if failure.Reason == attest.BadInput {
		s.Say("%s: %v", s.Name, err)
	} else {
		s.Say("%s: %v [%s]", s.Name, err, failure.Reason)
	}
	if s.JSON && !s.Answered {
		_ = s.Result(failure, "") // the exit code already says that it failed
	}
}

// Command returns a command that takes from least to most arguments, or any
// number from least if most is negative.
func Command(use, short, example string, least, most int, run func(args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: "  " + strings.ReplaceAll(example, "\n", "\n  "),
		Args: func(c *cobra.Command, args []string) error {
			if len(args) < least || most >= 0 && len(args) > most {
				return fmt.Errorf("usage: %s\nfor example:\n%s", c.UseLine(), c.Example)
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return run(args) },
	}
}
