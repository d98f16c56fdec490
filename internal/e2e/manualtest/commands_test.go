package manualtest

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/cli/offline"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// programs holds each program's tree of commands, by its name.
type programs map[string]*cobra.Command

func newPrograms() programs {
	p := programs{}
	for _, root := range []*cobra.Command{cli.Commands(), offline.Commands()} {
		root.InitDefaultHelpCmd()
		root.InitDefaultCompletionCmd()
		root.InitDefaultVersionFlag()
		p[root.Name()] = root
	}
	return p
}

// checkScript checks each of our commands in a piece of shell.
func (p programs) checkScript(script string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return fmt.Errorf("%q: %w", script, err)
	}
	var faults []error
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			var words []string
			for _, word := range call.Args {
				words = append(words, script[word.Pos().Offset():word.End().Offset()])
			}
			faults = append(faults, p.checkCall(words))
		}
		return true
	})
	return errors.Join(faults...)
}

// checkCall checks a call of one of our programs, or of a program that starts one.
func (p programs) checkCall(words []string) error {
	for i, word := range words {
		root := p[path.Base(word)]
		// Further on in a call, the name is only another program's argument unless a command follows it.
		if root == nil || i > 0 && (i+1 == len(words) || !commandName.MatchString(words[i+1])) {
			continue
		}
		if err := checkArguments(root, words[i+1:]); err != nil {
			return fmt.Errorf("%q: %w", strings.Join(words[i:], " "), err)
		}
		break
	}
	return nil
}

var commandName = regexp.MustCompile(`^[a-z][a-z-]*$`)

func checkArguments(root *cobra.Command, words []string) error {
	c, words, err := root.Find(words)
	if err != nil {
		return err
	}
	c.InitDefaultHelpFlag()
	// The first line of a command's help names its arguments, if it takes any.
	onlyHoldsOthers := c.HasSubCommands() && c.Use == c.Name()
	for i := 0; i < len(words) && words[i] != "--"; i++ {
		word := strings.Trim(words[i], "[]…")
		if len(word) < 2 || word[0] != '-' {
			if onlyHoldsOthers && commandName.MatchString(word) {
				return fmt.Errorf("%s has no command %s", c.CommandPath(), word)
			}
			continue
		}
		name, _, hasValue := strings.Cut(word, "=")
		f := findFlag(c, name)
		if f == nil {
			return fmt.Errorf("%s has no flag %s", c.CommandPath(), name)
		}
		// A sentence may name flags and leave their values out.
		if f.NoOptDefVal == "" && !hasValue && i+1 < len(words) && !strings.HasPrefix(words[i+1], "--") {
			i++
		}
	}
	return nil
}

func findFlag(c *cobra.Command, name string) (found *pflag.Flag) {
	c.Flags().VisitAll(func(f *pflag.Flag) {
		if name == "--"+f.Name || name == "-"+f.Shorthand {
			found = f
		}
	})
	return found
}

// mention finds a command in text that is not shell: quoted, or to the end of its line.
var mention = regexp.MustCompile("(?m)`(countersign(?:-verify)? [^`\n]*)`|\"(countersign(?:-verify)? [^\"\n]*)\"|(?:^[ -]*|: |\\$\\()(countersign(?:-verify)? [a-z-][^()|;#\n]*)")

func (p programs) checkText(text string) error {
	var faults []error
	for _, match := range mention.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
		faults = append(faults, p.checkCall(strings.Fields(strings.Join(match[1:], ""))))
	}
	return errors.Join(faults...)
}

// signedPrefix matches the start of what is signed or hashed, which only looks like a command.
var signedPrefix = regexp.MustCompile(`^countersign (\w+ v\d+|principal)$`)

// checkSpan checks code inside a sentence, where a command may lack the program's name.
func (p programs) checkSpan(span string) error {
	words := strings.Fields(span)
	if len(words) < 2 || signedPrefix.MatchString(span) {
		return nil
	}
	if slices.ContainsFunc(p["countersign"].Commands(), func(c *cobra.Command) bool { return c.Name() == words[0] }) {
		words = slices.Insert(words, 0, "countersign")
	}
	return p.checkCall(words)
}

func (p programs) checkBlock(b block) error {
	switch b.language {
	case "sh", "bash":
		return p.checkScript(b.text)
	case "text":
		return nil // what a command prints
	}
	return p.checkText(b.text)
}

func report(t *testing.T, where string, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("%s: %v", where, err)
	}
}

func TestThePagesNameRealCommands(t *testing.T) {
	t.Parallel()
	p := newPrograms()
	for name, page := range allPages(t) {
		for _, b := range page.blocks {
			report(t, name+"#"+b.anchor, p.checkBlock(b))
		}
		for _, span := range page.spans {
			report(t, name, p.checkSpan(span))
		}
	}
}

func TestTheExamplesNameRealCommands(t *testing.T) {
	t.Parallel()
	p := newPrograms()
	for _, name := range filesUnder(t, "examples") {
		if path.Ext(name) != ".md" {
			report(t, name, p.checkText(string(testenv.ReadFile(t, testenv.Checkout, name))))
		}
	}
}

func TestTheHelpNamesRealCommands(t *testing.T) {
	t.Parallel()
	p := newPrograms()
	var check func(*cobra.Command)
	check = func(c *cobra.Command) {
		report(t, c.CommandPath(), p.checkScript(c.Example))
		report(t, c.CommandPath(), p.checkText(c.Short+"\n"+c.Long+"\n"+c.LocalFlags().FlagUsages()))
		for _, sub := range c.Commands() {
			check(sub)
		}
	}
	check(cli.Commands())
	check(offline.Commands())
}

func TestAWrongCommandIsNoticed(t *testing.T) {
	t.Parallel()
	p := newPrograms()
	for what, err := range map[string]error{
		"a command":         p.checkScript("countersign aprove $ID"),
		"a command's own":   p.checkScript("countersign --home keeper key mint dana"),
		"a flag":            p.checkScript(`ID=$(countersign propose x --arg a="b c" --wiat)`),
		"a short flag":      p.checkScript("countersign verify p -z"),
		"a continued line":  p.checkScript("countersign run $ID \\\n  --wiat"),
		"another's command": p.checkScript("claude mcp add countersign -- countersign mpc"),
		"the small program": p.checkScript("countersign-verify audit q1 --home h"),
		"a sentence":        p.checkSpan("approve --standin"),
		"a workflow":        p.checkText("steps:\n  - run: countersign join URL --odic\n"),
		"a comment":         p.checkText("# Then run `countersign policy push`."),
	} {
		if err == nil {
			t.Errorf("a mistake in %s passes", what)
		}
	}
}
