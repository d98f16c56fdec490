package shell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// guardFlags makes every command under root refuse a flag that is empty, or that
// takes one value and is given two. Otherwise an unset variable in a script, or
// an argument added after the script's own, would switch a check off.
func guardFlags(root *cobra.Command) {
	guardTree(root)
	// The fault waits until here because shell completion parses each flag twice.
	root.PersistentPreRunE = func(c *cobra.Command, _ []string) (fault error) {
		c.Flags().Visit(func(f *pflag.Flag) {
			if g, ok := f.Value.(*guardedFlag); ok && fault == nil {
				fault = g.check(f)
			}
		})
		return fault
	}
}

func guardTree(c *cobra.Command) {
	guard := func(f *pflag.Flag) {
		if f.DefValue == "[]" {
			f.DefValue = "" // or the help would give it as a default, no longer knowing the flag for a list
		}
		f.Value = &guardedFlag{Value: f.Value}
	}
	c.Flags().VisitAll(guard)
	c.PersistentFlags().VisitAll(guard)
	for _, sub := range c.Commands() {
		guardTree(sub)
	}
}

// A Gatherer is a flag that is no list, and keeps each value that it is given.
type Gatherer interface{ Gathers() }

// A guardedFlag remembers each value that a flag was given.
type guardedFlag struct {
	pflag.Value
	given []string
}

func (g *guardedFlag) Set(text string) error {
	g.given = append(g.given, text)
	return g.Value.Set(text)
}

func (g *guardedFlag) check(f *pflag.Flag) error {
	values := g.given
	list, isList := g.Value.(pflag.SliceValue)
	if isList {
		values = slices.Concat(values, list.GetSlice())
	}
	blank := slices.ContainsFunc(values, func(text string) bool { return strings.TrimSpace(text) == "" })
	// Free text, such as the reason for a decision, is the one thing that may be empty.
	if takes, _ := pflag.UnquoteUsage(f); blank && takes != "text" {
		return fmt.Errorf("--%s is empty: give it a value, or leave it out", f.Name)
	}
	if g.Type() == "bool" {
		values = slices.Compact(values)
	}
	if _, gathers := g.Value.(Gatherer); !isList && !gathers && len(values) > 1 {
		return fmt.Errorf("--%s is given twice, and takes one value", f.Name)
	}
	return nil
}
