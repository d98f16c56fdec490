// Package cli is the countersign command. It stands on package shell, and takes
// from package offline the commands that countersign-verify has too.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign"
	"github.com/countersign/countersign/internal/cli/offline"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/verify/sigstore"
)

// Main runs the command of this process, and returns its exit code.
func Main() int { return shell.Main(Run) }

// Env is what a command sees of its process.
type Env = shell.Env

// An app is one run of a command.
type app struct {
	*shell.Shell
	ctx     context.Context
	homeDir string
	running *cobra.Command
	opened  *home.Home
	library *countersign.Client
}

func newApp(ctx context.Context, env Env) *app {
	return &app{Shell: shell.New(ctx, "countersign", env), ctx: ctx}
}

// Run runs one command, and returns its exit code.
func Run(ctx context.Context, args []string, env Env) int {
	a := newApp(ctx, env)
	a.Passphrase = cmp.Or(a.Passphrase, os.Getenv(home.PassphraseVariable))
	root := a.rootCommand()
	root.SetArgs(args)
	a.running, _, _ = root.Find(args) // Execute reports a command that does not exist
	err := root.Execute()
	if a.opened != nil {
		a.opened.Close()
	}
	if a.library != nil {
		a.library.Close()
	}
	return a.Exit(err)
}

// Commands returns the tree of commands, for writing manuals from and not for running.
func Commands() *cobra.Command { return newApp(context.Background(), Env{}).rootCommand() }

// offline returns the commands that need no home, with all that they can check.
func (a *app) offline() offline.Program {
	return offline.Program{Shell: a.Shell, VerifyName: "countersign verify", Foreign: sigstore.Check}
}

func (a *app) rootCommand() *cobra.Command {
	root := group("countersign", "Act only under a signed decision, at most once, and leave evidence")
	root.Long = root.Short + ".\n\n" + shell.ExitCodes
	root.Example = "  countersign demo"
	root.PersistentFlags().StringVar(&a.homeDir, "home", "", "the `folder` that holds the state (default $COUNTERSIGN_HOME, else ./.countersign)")
	for _, section := range a.sections() {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title + ":"})
		for _, c := range section.commands {
			c.GroupID = section.title
			root.AddCommand(c)
		}
	}
	return a.Root(root)
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	g := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	g.RunE = func(c *cobra.Command, args []string) error {
		if len(args) == 0 {
			if err := c.Usage(); err != nil {
				return err
			}
			return shell.ExitCode(2)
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

func (a *app) homePath() string {
	return home.Locate(a.homeDir)
}

func (a *app) homeEnv() home.Env {
	return home.Env{Now: a.Now, Passphrase: a.passphrase, Secret: []byte(a.Passphrase), ReadOnly: a.onlyReads(), Log: a.logger()}
}

func (a *app) logger() *slog.Logger { return slog.New(slog.NewTextHandler(a.Stderr, nil)) }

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
	if err := h.Tend(a.ctx, a.tell); err != nil {
		return nil, err
	}
	return h, nil
}

func (a *app) tell(message string) { a.Say("%s", message) }

// client opens the home as a Go program would. It is closed when the command ends.
func (a *app) client(who *home.Who, work string) (_ *countersign.Client, err error) {
	o := &countersign.Options{Work: work, Passphrase: a.Passphrase, Prompt: a.passphrase, Log: a.tell, Now: a.Now}
	if who != nil {
		o.As, o.Key = who.Principal, who.KeyFile
	}
	a.library, err = countersign.Open(a.homeDir, o)
	return a.library, err
}
