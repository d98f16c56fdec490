// Package launch starts the programs that a home lists, such that they cannot
// read the home or, where the system allows, write to it.
package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

// Unconfined is the reason for not starting a program that could read the home.
const Unconfined attest.Reason = "unconfined"

// Options are what config.yaml says of any program that it lists.
type Options struct {
	Env     map[string]string         `yaml:"env,omitempty"`
	Secrets map[string]targets.Secret `yaml:"secrets,omitempty"` // more variables, whose values are never shown
	// User is the account that it runs as, by name or number. By default it is this process's.
	User string `yaml:"user,omitempty"`
	// Unconfined is the operator's word that it may read the home.
	Unconfined bool `yaml:"unconfined,omitempty"`
}

// A Process is a program that is ready to start. Its owner closes it.
type Process struct {
	Secrets targets.Secrets
	// Trusted is for a program that runs no code of anyone else's. It cannot read
	// the home, but gets no mounts of its own, and so no user namespace.
	Trusted bool

	path, dir string
	env       []string
	namedHome string       // as the configuration has it
	home      string       // with no link in it; empty if nothing is hidden
	account   *account     // nil for this process's own
	folders   []string     // made for it
	started   atomic.Int64 // in Unix nanoseconds
}

// canConfine reports whether the system can keep a program from the home.
var canConfine = hasLandlock

// Ready finds a program and reads its secrets. It will run in dir, or else in
// an empty folder. A name with no folder is looked up in PATH. With no home,
// there are no keys to hide.
func (o Options) Ready(home, name, dir string) (*Process, error) {
	if !o.Unconfined && within(dir, home) {
		return nil, attest.BadInput.Errorf("%s would start in %s, which is in the home: give it a folder outside, as targets.workdir or its dir in config.yaml", name, dir)
	}
	return o.ready(home, name, dir)
}

// ReadyFixed is [Options.Ready] for a program whose arguments no actor writes. It
// may start in the home, and it still runs on a system that cannot confine it.
func (o Options) ReadyFixed(home, name, dir string) (*Process, error) {
	o.Unconfined = o.Unconfined || !canConfine()
	return o.ready(home, name, dir)
}

func (o Options) ready(home, name, dir string) (_ *Process, err error) {
	p := &Process{dir: dir, namedHome: home, env: targets.Environment()}
	if filepath.Base(name) != name {
		name = targets.InHome(home, name)
	}
	if p.path, err = exec.LookPath(name); err != nil {
		return nil, attest.Unavailable.Errorf("cannot run %s: %v", name, err)
	}
	if o.User != "" {
		if p.account, err = lookup(o.User); err != nil {
			return nil, attest.BadInput.Errorf("cannot run %s as the user %s: %v", name, o.User, err)
		}
	}
	if home != "" && !o.Unconfined {
		if p.home, err = filepath.EvalSymlinks(home); err != nil {
			return nil, attest.Unavailable.Errorf("cannot find the home, to keep it from %s: %v", name, err)
		}
		if !canConfine() && !p.account.isStranger(p.home) {
			return nil, Unconfined.Errorf("this system cannot keep %s from reading the keys in %s: in its entry in config.yaml, name another account as `user`, "+
				"or accept that with `unconfined: true` (for a server after --, pass --unconfined)", name, home)
		}
	}
	if err := p.furnish(o, home); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// furnish gives the process its folders and its variables.
func (p *Process) furnish(o Options, home string) (err error) {
	// Not an artifact's folder: the actor names that file, and a program might take it for its settings.
	if p.dir == "" {
		if p.dir, err = p.Folder(); err != nil {
			return err
		}
	}
	if dir := os.TempDir(); within(dir, p.home) && len(p.folders) > 0 {
		return attest.BadInput.Errorf("%s would start in %s, which is in the home: set TMPDIR to a folder outside", p.path, dir)
	}
	// It could not read back a file that it made in a folder above the home.
	if within(p.home, os.TempDir()) {
		temp, err := p.Folder()
		if err != nil {
			return err
		}
		p.env = append(p.env, "TMPDIR="+temp)
	}
	for name, value := range o.Env {
		p.env = append(p.env, name+"="+value)
	}
	for name, secret := range o.Secrets {
		value, err := secret.Read(home)
		if err != nil {
			return err
		}
		p.env, p.Secrets = append(p.env, name+"="+value), append(p.Secrets, value)
	}
	return nil
}

// Folder makes a private folder outside the home, which lasts until Close.
func (p *Process) Folder() (string, error) {
	dir, err := os.MkdirTemp("", "countersign-")
	if err != nil {
		return "", attest.Unavailable.Errorf("%v: set TMPDIR to a folder that can be written", err)
	}
	p.folders = append(p.folders, dir)
	return dir, nil
}

// HasOwnUser reports whether it runs under another account, which cannot enter the cache.
func (p *Process) HasOwnUser() bool { return p.account != nil }

// Command returns the command, which must be started by [Process.Start] or [Process.Confine].
func (p *Process) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.path, args...)
	cmd.Dir, cmd.Env = p.dir, slices.Clone(p.env)
	p.account.assume(cmd)
	return cmd
}

// Start is [Process.Confine] for a command that nothing else has to start.
func (p *Process) Start(cmd *exec.Cmd, lent ...string) error {
	return p.Confine(cmd, cmd.Start, lent...)
}

// Confine calls start, which starts cmd. That can read nothing in the home but
// the program itself and what is lent, and write only in the folders that are lent.
func (p *Process) Confine(cmd *exec.Cmd, start func() error, lent ...string) error {
	for _, dir := range p.folders {
		if err := p.account.own(dir); err != nil {
			return fmt.Errorf("cannot hand a folder to its user: %w", err)
		}
	}
	p.started.Store(time.Now().UnixNano())
	resolved := p.resolve(lent)
	if program, err := filepath.EvalSymlinks(p.path); err == nil {
		resolved = append(resolved, program)
	}
	return confine(p, cmd, start, resolved)
}

// resolve follows the links in lent paths. It drops one that enters the home by
// a link from outside, since an earlier program could have made that link.
func (p *Process) resolve(lent []string) (resolved []string) {
	for _, path := range lent {
		target, err := filepath.EvalSymlinks(path)
		if path == "" || err != nil || within(p.home, target) {
			continue
		}
		if !within(target, p.home) || staysIn(p.namedHome, path) || staysIn(p.home, path) {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

// Outdated reports whether a folder above the home has changed since the start.
// What is new there, the program can read only once it is started again.
func (p *Process) Outdated() bool {
	return p.home != "" && canConfine() && slices.ContainsFunc(above(p.home), func(dir string) bool {
		info, err := os.Stat(dir)
		return err == nil && info.ModTime().After(time.Unix(0, p.started.Load()).Add(-time.Second)) // files' clocks are coarse
	})
}

// Close removes the folders that were made for it.
func (p *Process) Close() {
	for _, dir := range p.folders {
		_ = os.RemoveAll(dir) // what is left, the system clears with its other temporary files
	}
}

// CanConfine reports whether the system can keep a program from reading the home.
func CanConfine() bool { return canConfine() }
