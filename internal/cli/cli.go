// Package cli is the countersign command. Results go to standard output and
// talk to standard error, and the exit code follows from an error's reason.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/visible"
)

// Main runs the command of this process, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	return Run(ctx, os.Args[1:], Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Now: time.Now})
}

// Env is what a command sees of its process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Now            func() time.Time
	Passphrase     string // by default, $COUNTERSIGN_PASSPHRASE
}

// An app is one run of a command.
type app struct {
	Env
	ctx      context.Context
	json     bool
	homeDir  string
	running  *cobra.Command
	opened   *home.Home
	answers  *bufio.Reader
	answered bool // standard output has had its result
}

// Run runs one command, and returns its exit code.
func Run(ctx context.Context, args []string, env Env) int {
	a := &app{Env: env, ctx: ctx, answers: bufio.NewReader(env.Stdin)}
	a.Passphrase = cmp.Or(a.Passphrase, os.Getenv(passphraseVariable))
	root := a.rootCommand()
	root.SetArgs(args)
	a.running, _, _ = root.Find(args) // Execute reports a command that does not exist
	err := root.Execute()
	if a.opened != nil {
		a.opened.Close()
	}
	if exit, ok := errors.AsType[exitCode](err); ok {
		return int(exit)
	}
	if err != nil {
		a.complain(err)
	}
	return attest.ExitCode(err)
}

// An exitCode ends a command that has already said all there is to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func (a *app) complain(err error) {
	if a.ctx.Err() != nil {
		a.say("countersign: interrupted")
	}
	if reason := attest.ReasonOf(err); reason == attest.BadInput {
		a.say("countersign: %v", err)
	} else {
		a.say("countersign: %v [%s]", err, reason)
	}
	if a.json && !a.answered {
		_ = a.result(api.AsError(err), "") // the exit code already says that it failed
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := group("countersign", "Act only under a signed decision, at most once, and leave evidence")
	root.Long = root.Short + `.

Exit codes: 0 done, 1 a definite no, 2 wrong usage or unreadable input,
3 waiting, 4 authentic but not confirmed, 5 cannot tell, 6 unreachable.`
	root.Example = "  countersign demo"
	root.Version = thisBuild().Version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, c.CommandPath())
	})
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result, or the error, as JSON")
	root.PersistentFlags().StringVar(&a.homeDir, "home", "", "the `folder` that holds the state (default $COUNTERSIGN_HOME, else ./.countersign)")
	for _, section := range a.sections() {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title + ":"})
		for _, c := range section.commands {
			c.GroupID = section.title
			root.AddCommand(c)
		}
	}
	guardFlags(root)
	return root
}

// command returns a command that takes from least to most arguments, or any
// number from least if most is negative.
func command(use, short, example string, least, most int, run func(args []string) error) *cobra.Command {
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

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	g := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	g.RunE = func(c *cobra.Command, args []string) error {
		if len(args) == 0 {
			if err := c.Usage(); err != nil {
				return err
			}
			return exitCode(2)
		}
		if like := c.SuggestionsFor(args[0]); len(like) > 0 {
			return fmt.Errorf("there is no command %q: did you mean %s?", args[0], strings.Join(like, " or "))
		}
		return fmt.Errorf("there is no command %q: see `%s --help`", args[0], c.CommandPath())
	}
	if g.AddCommand(commands...); len(commands) > 0 {
		g.Example = commands[0].Example
	}
	return g
}

// say talks to the person. Like [app.result], it lets no text steer a terminal.
func (a *app) say(message string, args ...any) {
	fmt.Fprintln(a.Stderr, visible.Text(fmt.Sprintf(message, args...)))
}

// result prints v as a line of JSON if that was asked for, and otherwise the text.
func (a *app) result(v any, text string) error {
	a.answered = true
	if a.json {
		data, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err == nil {
			_, err = fmt.Fprintf(a.Stdout, "%s\n", data)
		}
		return err
	}
	if text == "" {
		return nil
	}
	_, err := fmt.Fprintln(a.Stdout, visible.Text(strings.TrimSuffix(text, "\n")))
	return err
}

func (a *app) homePath() string {
	return cmp.Or(a.homeDir, os.Getenv("COUNTERSIGN_HOME"), ".countersign")
}

func (a *app) homeEnv() home.Env {
	return home.Env{Now: a.Now, Passphrase: a.passphrase, Secret: []byte(a.Passphrase), ReadOnly: a.onlyReads()}
}

// homeAsItIs opens the home.
func (a *app) homeAsItIs() (_ *home.Home, err error) {
	if a.opened == nil {
		h, err := home.Open(a.homePath(), a.homeEnv())
		if err != nil {
			return nil, err
		}
		a.opened = h
	}
	return a.opened, nil
}

// home opens the home, and renews the certificates that are due if it can,
// unless the command only reads.
func (a *app) home() (*home.Home, error) {
	if a.opened != nil {
		return a.opened, nil
	}
	h, err := a.homeAsItIs()
	if err != nil {
		return nil, err
	}
	if err := h.Renew(a.ctx); attest.ReasonOf(err) == attest.Unavailable {
		return nil, err
	} else if err != nil {
		a.say("warning: no certificate was renewed: %v", err)
	}
	return h, nil
}
