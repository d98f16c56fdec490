package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// parseOnly returns what the guard makes of a command line, and runs nothing.
func parseOnly(t *testing.T, args ...string) error {
	root := newApp(t.Context(), Env{Stdout: io.Discard, Stderr: io.Discard}).rootCommand()
	c, rest, err := root.Find(args)
	if err != nil {
		t.Fatal(err)
	}
	if err := c.ParseFlags(rest); err != nil {
		return err
	}
	return root.PersistentPreRunE(c, nil)
}

func TestNoFlagOfAnyCommandIsEmptyOrLastWins(t *testing.T) {
	var visit func(c *cobra.Command)
	visit = func(c *cobra.Command) {
		path := strings.Fields(c.CommandPath())[1:]
		if c.HasParent() && c.PersistentPreRunE != nil {
			t.Errorf("%s hides the guard", path)
		}
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			flag := "--" + f.Name + "="
			if takes, _ := pflag.UnquoteUsage(f); takes != "text" && parseOnly(t, append(path, flag)...) == nil {
				t.Errorf("%s takes an empty %s", path, flag)
			}
			isList := strings.HasSuffix(f.Value.Type(), "Slice") || strings.HasSuffix(f.Value.Type(), "Array") || f.Name == "artifact" && strings.HasSuffix(f.Usage, "give it again for more")
			if !isList && parseOnly(t, append(path, flag+"1", flag+"0")...) == nil {
				t.Errorf("%s takes %s twice", path, flag)
			}
		})
		for _, sub := range c.Commands() {
			visit(sub)
		}
	}
	visit(Commands())
}

func TestWhatTheFlagGuardLetsThrough(t *testing.T) {
	for line, allowed := range map[string]bool{
		"approve x --reason=":                      true,
		"verify x --json --json":                   true,
		"propose x --arg=a= --arg=b=1":             true,
		"key new x --group=a --group=b,c":          true,
		"key new x --group=a,,c":                   false,
		"verify x --artifact=\t":                   false,
		"verify x --at=2027-01-01 --at=2028-01-01": false,
		"verify x --home=a --home=b":               false,
	} {
		if err := parseOnly(t, strings.Split(line, " ")...); (err == nil) != allowed {
			t.Errorf("%s: %v", line, err)
		}
	}
}
