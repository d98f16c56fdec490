package launch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"
)

// An account that may not mount gets that right in a user namespace. Only a new
// process can enter one, so this executable is started there under the name
// [confiner]. It confines itself, and then becomes the program.
const confiner = "countersign-confine"

// reportFD is where the confiner says why the program did not start. It closes
// with nothing said when the program does.
const reportFD = 3

// Orders are the confiner's first argument. The program's argv follows.
type orders struct {
	Home     string
	Lent     []string
	Dir      string
	Path     string // if empty, the confiner ends once it is confined
	UID, GID int
}

func init() {
	if len(os.Args) < 2 || os.Args[0] != confiner {
		return
	}
	// An init function has the main thread to itself, so the program inherits all that is done here.
	if err := obey(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprint(os.NewFile(reportFD, "report"), err)
		os.Exit(1)
	}
	os.Exit(0)
}

func obey(text string, argv []string) error {
	unix.CloseOnExec(reportFD)
	var o orders
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return err
	}
	if err := o.confine(); err != nil {
		return fmt.Errorf("cannot confine it: %w", err)
	}
	if o.Path == "" {
		return nil
	}
	return &fs.PathError{Op: "exec", Path: o.Path, Err: unix.Exec(o.Path, argv, os.Environ())}
}

func (o orders) confine() error {
	// The parent cannot write these, once it has closed its own memory to others.
	for _, file := range [][2]string{
		{"setgroups", "deny"},
		{"uid_map", fmt.Sprintf("%d %[1]d 1", o.UID)},
		{"gid_map", fmt.Sprintf("%d %[1]d 1", o.GID)},
	} {
		if err := os.WriteFile("/proc/self/"+file[0], []byte(file[1]), 0); err != nil {
			return err
		}
	}
	if err := mountReadOnly(o.Home, o.Lent); err != nil {
		return err
	}
	// A folder that was entered before the mount would still be writable.
	if err := os.Chdir(o.Dir); err != nil {
		return err
	}
	if err := clearAmbientCapabilities(); err != nil {
		return err
	}
	return restrictThread(o.Home, o.Lent)
}

// startInNamespace puts the confiner before cmd, and returns once the program runs.
func startInNamespace(cmd *exec.Cmd, start func() error, home string, lent []string) error {
	text, err := json.Marshal(orders{Home: home, Lent: lent, Dir: cmd.Dir, Path: cmd.Path, UID: os.Geteuid(), GID: os.Getegid()})
	if err != nil {
		return err
	}
	report, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	cmd.Path, cmd.Args = "/proc/self/exe", append([]string{confiner, string(text)}, cmd.Args...)
	cmd.ExtraFiles = []*os.File{reporter}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN}}
	err = start()
	_ = reporter.Close() // nothing was written to it here
	if err != nil {
		return err
	}
	said, _ := io.ReadAll(report) // without a report, the program may be running
	if len(said) == 0 {
		return nil
	}
	_ = cmd.Wait()                           // it has said why it fails
	cmd.Process, cmd.ProcessState = nil, nil // as for any program that did not start
	return errors.New(string(said))
}

// mayEnterNamespace reports whether the system lets this account mount in a
// user namespace. Root does not ask, since it would lose its rights over others' files there.
var mayEnterNamespace = sync.OnceValue(func() bool {
	if os.Geteuid() == 0 {
		return false
	}
	cmd := &exec.Cmd{Dir: "/"}
	return startInNamespace(cmd, cmd.Start, trialFolder, nil) == nil && cmd.Wait() == nil
})
