package declared

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/launch"
	"github.com/countersign/countersign/probe"
)

// KindCommand names an argv template in a policy.
const KindCommand = "command"

// DefineCommand checks a declaration, and returns what follows from it.
func DefineCommand(spec []byte) (format.Tool, error) { return define[invocation](spec) }

// A Program is one that this process may run.
type Program struct {
	Name    string        `yaml:"name"`           // as a policy's argv has it
	Path    string        `yaml:"path,omitempty"` // by default, the name is looked up in PATH
	Timeout time.Duration `yaml:"timeout,omitempty"`

	launch.Options `yaml:",inline"`
}

// file returns the path of the program, or a name to look up in PATH.
func (p Program) file(home string) string { return cmp.Or(targets.InHome(home, p.Path), p.Name) }

// Command is the [targets.Driver] for argv templates.
type Command struct {
	Programs []Program
	Folders  targets.Folders
}

// Plan implements [targets.Driver].
func (*Command) Plan(_ context.Context, p *targets.Proposal) ([]byte, error) {
	return plan[invocation](p)
}

// Prepare implements [gateway.Target].
func (d *Command) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	s, err := parse[invocation](call.Spec)
	if err != nil {
		return nil, err
	}
	if call.Files != nil {
		return prepareSet(ctx, d.Folders, s, call, func(f targets.Folders) gateway.Target { return &Command{d.Programs, f} })
	}
	p, err := d.ready(s.Write)
	if err != nil {
		return nil, err
	}
	if err := p.stage(ctx, d.Folders, s, call); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// A process is a command that is ready to start.
type process struct {
	*launch.Process
	*invocation
	staged  *staging
	program Program
	args    []string
	stdin   string
}

func (d *Command) ready(c *invocation) (p *process, err error) {
	i := slices.IndexFunc(d.Programs, func(p Program) bool { return p.Name == c.Argv[0] })
	if i < 0 {
		return nil, attest.TargetNotListed.Errorf("config.yaml does not list the program %q under targets.commands", c.Argv[0])
	}
	p = &process{invocation: c, staged: new(staging), program: d.Programs[i]}
	p.Process, err = p.program.Ready(d.Folders.Home, p.program.file(d.Folders.Home), d.Folders.Work)
	return p, err
}

// stage fills in a write, and copies its artifact to where the program can read it.
func (p *process) stage(ctx context.Context, f targets.Folders, s *spec[invocation], call *gateway.Call) (err error) {
	if p.HasOwnUser() && s.uses[artifactFile] {
		if f.Cache, err = p.Folder(); err != nil {
			return err
		}
	}
	staged, err := stage(ctx, f, s, call)
	if err != nil {
		return err
	}
	p.staged = staged
	p.args, p.stdin, err = p.fill(staged.values)
	return err
}

func (p *process) Close() {
	p.staged.Close()
	p.Process.Close()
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
	cmd := p.Command(ctx, p.args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(p.stdin), stdout, stderr
	cmd.WaitDelay = 5 * time.Second // a child of the program may hold its output open
	if p.streams() {
		file, err := os.Open(p.staged.artifact)
		if err != nil {
			return ending{status: -1, message: err.Error()}
		}
		defer file.Close()
		cmd.Stdin = file
	}
	err := p.Start(cmd, p.staged.dirs...)
	if err == nil {
		err = cmd.Wait()
	}
	if err == nil {
		return ending{true, 0, p.program.Name + " succeeded"}
	}
	end := ending{cmd.Process != nil, cmd.ProcessState.ExitCode(), p.Secrets.Quote(fmt.Sprintf("%s: %v %s", p.program.Name, cmp.Or(ctx.Err(), err), stderr))}
	if end.status == 0 || ctx.Err() != nil {
		end.status = -1 // it was stopped, or its output is not whole
	}
	return end
}

func (p *process) Send(ctx context.Context) gateway.Result {
	stdout := newReply(format.MaxPayload)
	end := p.run(ctx, stdout)
	// A program can fail after it wrote, so only the policy can call a status a no.
	result := gateway.Result{Dispatch: gateway.DispatchUnknown, Message: end.message, Reply: []byte(p.Secrets.Redact(stdout.String()))}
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
	p, err := d.ready(read)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if p.args, p.stdin, err = read.fill(v); err != nil {
		return nil, err
	}
	stdout := read.newReply()
	end := p.run(ctx, stdout)
	switch {
	case end.status == 0:
		return read.read(q, stdout, p.Secrets)
	case end.status > 0 && slices.Contains(read.Absent, end.status):
		return &probe.Reading{Raw: []byte(end.message)}, nil
	}
	return nil, attest.Unavailable.Errorf("cannot read the target: %s", end.message)
}
