package cli

import (
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
)

// These are short names for the parts of package shell that most commands use.

type exitCode = shell.ExitCode

func command(use, short, example string, least, most int, run func(args []string) error) *cobra.Command {
	return shell.Command(use, short, example, least, most, run)
}

func (a *app) say(message string, args ...any)                  { a.Say(message, args...) }
func (a *app) result(v any, text string) error                  { return a.Result(v, text) }
func (a *app) read(path string, limit int) ([]byte, error)      { return a.Read(path, limit) }
func (a *app) readSet(path string) (*attest.Set, error)         { return a.ReadSet(path) }
func (a *app) writable(path string) error                       { return a.Writable(path) }
func (a *app) write(path string, data []byte) error             { return a.Write(path, data) }
func (a *app) deliver(path, what string, set *attest.Set) error { return a.Deliver(path, what, set) }
