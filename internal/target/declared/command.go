package declared

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/probe"
)

// KindCommand names an argv template in a policy.
const KindCommand = "command"

// DefineCommand checks a declaration, and returns what follows from it.
func DefineCommand(spec []byte) (format.Tool, error) { return define[invocation](spec) }

// A Program is one that this process may run.
type Program struct {
	Name    string                   `yaml:"name"`           // as a policy's argv has it
	Path    string                   `yaml:"path,omitempty"` // by default, the name is looked up in PATH
	Env     map[string]string        `yaml:"env,omitempty"`
	Secrets map[string]target.Secret `yaml:"secrets,omitempty"` // more variables, whose values are never shown
	Timeout time.Duration            `yaml:"timeout,omitempty"`
}

// Command is the [target.Driver] for argv templates.
type Command struct {
	Programs []Program
	Folders  Folders
}

// Plan implements [target.Driver].
func (*Command) Plan(_ context.Context, p *target.Proposal) ([]byte, error) {
	return plan[invocation](p)
}

// Prepare implements [gateway.Target].
func (d *Command) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	s, err := parse[invocation](call.Spec)
	if err != nil {
		return nil, err
	}
	staged, err := stage(ctx, d.Folders, s, call)
	if err != nil {
		return nil, err
	}
	p, err := d.ready(s.Write, staged)
	if err != nil {
		staged.Close()
		return nil, err
	}
	return p, nil
}

// A process is a command that is ready to start.
type process struct {
	*staging
	*invocation
	program Program
	args    []string
	env     []string
	workdir string
	stdin   string
	secrets target.Secrets
}

func (d *Command) ready(c *invocation, staged *staging) (p *process, err error) {
	i := slices.IndexFunc(d.Programs, func(p Program) bool { return p.Name == c.Argv[0] })
	if i < 0 {
		return nil, attest.TargetNotListed.Errorf("config.yaml does not list the program %q under targets.commands", c.Argv[0])
	}
	p = &process{staging: staged, invocation: c, program: d.Programs[i], env: target.Environment()}
	path := cmp.Or(p.program.Path, p.program.Name)
	if p.program.Path != "" || filepath.Base(path) != path {
		path = target.InHome(d.Folders.Home, path)
	}
	if p.program.Path, err = exec.LookPath(path); err != nil {
		return nil, attest.Unavailable.Errorf("cannot run %s: %v", p.program.Name, err)
	}
	for name, value := range p.program.Env {
		p.env = append(p.env, name+"="+value)
	}
	for name, secret := range p.program.Secrets {
		value, err := secret.Read(d.Folders.Home)
		if err != nil {
			return nil, err
		}
		p.env, p.secrets = append(p.env, name+"="+value), append(p.secrets, value)
	}
	if p.args, p.stdin, err = c.fill(staged.values); err != nil {
		return nil, err
	}
	// Not the artifact's folder: the actor names that file, and a program might take it for its settings.
	if p.workdir = d.Folders.Work; p.workdir == "" {
		p.workdir, err = target.Scratch(d.Folders.Cache)
		staged.dirs = append(staged.dirs, p.workdir)
	}
	return p, err
}

// An ending is how a process ended.
type ending struct {
	started bool
	status  int // -1 if it did not exit by itself
	message string
}

func (p *process) run(ctx context.Context, stdout *reply) ending {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(p.program.Timeout, 10*time.Minute))
	defer cancel()
	stderr := newReply(format.MaxPayload)
	cmd := exec.CommandContext(ctx, p.program.Path, p.args...)
	cmd.Dir, cmd.Env = p.workdir, p.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(p.stdin), stdout, stderr
	cmd.WaitDelay = 5 * time.Second // a child of the program may hold its output open
	if p.streams() {
		file, err := os.Open(p.artifact)
		if err != nil {
			return ending{status: -1, message: err.Error()}
		}
		defer file.Close()
		cmd.Stdin = file
	}
	err := cmd.Run()
	if err == nil {
		return ending{true, 0, p.program.Name + " succeeded"}
	}
	end := ending{cmd.Process != nil, cmd.ProcessState.ExitCode(), p.secrets.Quote(fmt.Sprintf("%s: %v %s", p.program.Name, cmp.Or(ctx.Err(), err), stderr))}
	if end.status == 0 || ctx.Err() != nil {
		end.status = -1 // it was stopped, or its output is not whole
	}
	return end
}

func (p *process) Send(ctx context.Context) gateway.Result {
	stdout := newReply(format.MaxPayload)
	end := p.run(ctx, stdout)
	// A program can fail after it wrote, so only the policy can call a status a no.
	result := gateway.Result{Dispatch: gateway.DispatchUnknown, Message: end.message, Reply: []byte(p.secrets.Redact(stdout.String()))}
	switch {
	case !end.started:
		result.Dispatch, result.Reason = gateway.NotSent, attest.Unavailable
	case end.status == 0:
		result.Dispatch = gateway.Acknowledged
	case end.status > 0 && slices.Contains(p.Rejected, end.status):
		result.Dispatch, result.Reason = gateway.Rejected, attest.TargetRefused
	}
	return result
}

// Read implements [gateway.Reader].
func (d *Command) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	read, v, err := reader[invocation](q)
	if err != nil {
		return nil, err
	}
	staged := &staging{values: v}
	defer staged.Close()
	p, err := d.ready(read, staged)
	if err != nil {
		return nil, err
	}
	stdout := read.newReply()
	end := p.run(ctx, stdout)
	switch {
	case end.status == 0:
		return read.read(stdout, p.secrets)
	case end.status > 0 && slices.Contains(read.Absent, end.status):
		return &probe.Reading{Raw: []byte(end.message)}, nil
	}
	return nil, attest.Unavailable.Errorf("cannot read the target: %s", end.message)
}
