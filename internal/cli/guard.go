package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign"
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/text/visible"
)

type guardOptions struct {
	what  proposeOptions
	how   runOptions
	stdio bool
}

func (a *app) guardCommand() *cobra.Command {
	var c *cobra.Command
	var o guardOptions
	c = shell.Command("guard TOOL -- COMMAND...", "Run a command once it is approved, and record how it ended",
		"countersign guard deploy --arg env=prod -- ./deploy.sh prod", 1, -1, func(args []string) error {
			switch dash := c.ArgsLenAtDash(); {
			case o.stdio && len(args) == 1:
				return a.guardCaller(args[0], o)
			case o.stdio || dash != 1 || len(args) == 1:
				return errors.New("name one tool, and then give either -- and its command, or --stdio")
			}
			return a.guardProgram(args[0], args[1:], o)
		})
	c.Long = c.Short + `.

The command line and the current folder are the arguments "command" and "cwd", so
they are part of what is approved. This host runs the command, and no gateway.
Once it has run, the exit status is the command's own.`
	callFlags(c, &o.what)
	waitFlags(c, &o.how)
	c.Flags().BoolVar(&o.stdio, "stdio", false, "guard a function of the calling program, in lines of JSON, as the libraries do")
	c.MarkFlagsMutuallyExclusive("stdio", "arg")
	c.MarkFlagsMutuallyExclusive("stdio", "args")
	return c
}

func (a *app) guard(tool string, arguments any, o guardOptions, do func(action string) ([]byte, error)) (*countersign.Result, error) {
	c, err := a.client(o.what.who, o.what.work)
	if err != nil {
		return nil, err
	}
	return c.Guard(a.ctx, countersign.Call{Tool: tool, Arguments: arguments, ID: o.what.id, Wait: o.how.patience()}, do)
}

func (a *app) guardProgram(tool string, argv []string, o guardOptions) error {
	if _, err := exec.LookPath(argv[0]); err != nil { // before anyone is asked
		return attest.BadInput.Errorf("the command cannot be run: %v", err)
	}
	cwd, err := os.Getwd()
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd)
	}
	if err != nil {
		return err
	}
	o.what.pairs = append(o.what.pairs, "command="+commandLine(argv), "cwd="+cwd)
	arguments, err := a.arguments(o.what)
	if err != nil {
		return err
	}
	r, err := a.guard(tool, arguments, o, func(string) ([]byte, error) { return nil, a.runChild(argv, a.JSON) })
	if r == nil {
		return err
	}
	if r.Outcome != "" {
		a.sayWhoRan(r)
	}
	if status, exited := agent.ExitStatus(r.Reason); exited {
		err = shell.ExitCode(status)
	}
	return errors.Join(err, a.printResult(r, nil, ""))
}

// plainWord matches what a shell reads as it stands.
var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// commandLine returns what a POSIX shell would split into argv, so no two give the same.
func commandLine(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		if !plainWord.MatchString(word) || i == 0 && strings.Contains(word, "=") {
			words[i] = visible.ShellWord(word)
		}
	}
	return strings.Join(words, " ")
}

// guardCaller speaks with a program that runs the function itself: see docs/guard.md.
func (a *app) guardCaller(tool string, o guardOptions) error {
	a.JSON = true
	lines := bufio.NewScanner(textfile.NewReader(a.Input))
	lines.Buffer(nil, format.MaxArguments)
	next := func() ([]byte, error) {
		for lines.Scan() {
			if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
				return slices.Clone(line), nil
			}
		}
		return nil, cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
	}
	arguments, err := interruptible(a, next)
	if err != nil {
		return attest.BadInput.Errorf("the first line must hold the arguments: %v", err)
	}
	ending := sync.OnceValues(next)
	if o.how.wait {
		// A caller that has gone must not have its approval spent on nothing.
		ctx, stop := context.WithCancel(a.ctx)
		defer stop()
		a.ctx = ctx
		go func() {
			if _, err := ending(); err != nil {
				stop()
			}
		}()
	}
	r, err := a.guard(tool, jsontext.Value(arguments), o, func(action string) ([]byte, error) {
		if _, err := fmt.Fprintf(a.Stdout, "{\"action\":%q,\"admitted\":true}\n", action); err != nil {
			return nil, err
		}
		// A signal does not end this: the caller has it too, and has yet to say how its function ended.
		return readEnding(ending())
	})
	if r == nil {
		return err
	}
	return errors.Join(err, a.printResult(r, jsontext.Value(r.Reply), ""))
}

// readEnding reads the line in which a caller says how its function ended.
func readEnding(line []byte, err error) ([]byte, error) {
	var ending *struct {
		Reply jsontext.Value `json:"reply"`
		Error *string        `json:"error"`
	}
	if err == nil {
		err = json.Unmarshal(line, &ending, jsontext.AllowInvalidUTF8(true), json.RejectUnknownMembers(true))
	}
	if err == nil && ending == nil {
		err = errors.New("its line is null")
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w, since the caller did not say how it ended (%v)", countersign.ErrUnconfirmed, err)
	case ending.Error != nil:
		return nil, errors.New(*ending.Error)
	}
	return ending.Reply, nil
}
