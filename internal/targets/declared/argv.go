package declared

import (
	"errors"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
)

// An invocation is the template of a command.
type invocation struct {
	Argv     []string `json:"argv"`
	Stdin    string   `json:"stdin"`
	Rejected []int    `json:"rejected"` // exit statuses by which a write says that it did nothing
	Absent   []int    `json:"absent"`   // and by which a read says that there is nothing
	picks
}

func (c invocation) streams() bool { return c.Stdin == artifactBytes }

func (c invocation) try(v values, reads bool) error {
	switch {
	case reads && c.Rejected != nil, !reads && c.Absent != nil:
		return errors.New("rejected belongs to the write, and absent to the read")
	case slices.Contains(c.Rejected, 0), slices.Contains(c.Absent, 0):
		return errors.New("the exit status 0 always means success")
	}
	_, _, err := c.fill(v)
	return err
}

// fill returns the program's arguments and its input.
func (c invocation) fill(v values) (args []string, stdin string, err error) {
	if len(c.Argv) == 0 || placeholder.MatchString(c.Argv[0]) {
		return nil, "", errors.New("argv must start with the name of a program, which no value can change")
	}
	options := true
	for _, template := range c.Argv[1:] {
		arg, err := v.escaped(inArgv).expand(template)
		if err != nil {
			return nil, "", err
		}
		// An option's name must be the policy's own text.
		fixed, _, open := strings.Cut(template, "${")
		if options && open && strings.HasPrefix(arg, "-") && !strings.Contains(fixed, "=") {
			return nil, "", attest.BadInput.Errorf("%s could be taken for an option: a value may start with a dash only after -- or in --name=${value}", template)
		}
		options = options && template != "--"
		args = append(args, arg)
	}
	if !c.streams() {
		stdin, err = v.expand(c.Stdin)
	}
	return args, stdin, err
}

func inArgv(value string) (text, fault string) {
	const most = 100 << 10 // Linux takes no argument over 128 KiB
	if strings.Contains(value, "\x00") || len(value) > most {
		return "", "cannot go in an argv with a NUL or at over 100 KiB: pass it as stdin"
	}
	return value, ""
}
