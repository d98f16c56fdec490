//go:build unix

// Package pgtest starts a real PostgreSQL server for a test, on loopback and in
// a temporary folder.
package pgtest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver

	"github.com/countersign/countersign/internal/testkit/testenv"
)

// Password is that of the user "countersign". A test can look for it wherever
// it should not be.
const Password = "CANARY-ledger-password"

// A Server runs until its test ends.
type Server struct {
	Addr string // host and port

	t         testing.TB
	bin, dir  string
	owner     *syscall.Credential
	process   *exec.Cmd
	exited    chan struct{}
	databases atomic.Int64
}

// Start makes a cluster and starts it, or skips the test if PostgreSQL is absent.
func Start(t testing.TB) *Server {
	t.Helper()
	initdb, err := filepath.EvalSymlinks(testenv.Program(t, "initdb", "/usr/lib/postgresql/*/bin/initdb"))
	s := &Server{t: t, bin: filepath.Dir(initdb)}
	s.must(err)
	s.prepare()
	s.must(os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644)) //nolint:gosec // for that user
	if out, err := s.command("initdb", "-D", "data", "-U", "countersign", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.must(s.Restart())
	return s
}

// prepare gives the server a folder, an owner and an address.
func (s *Server) prepare() {
	s.t.Helper()
	var err error
	s.dir, err = os.MkdirTemp("", "pgtest") // another user cannot enter t.TempDir
	s.must(err)
	s.t.Cleanup(func() {
		s.Kill()
		os.RemoveAll(s.dir)
	})
	if os.Geteuid() == 0 { // as whom PostgreSQL will not run
		nobody, err := user.Lookup("nobody")
		s.must(err)
		uid, _ := strconv.ParseUint(nobody.Uid, 10, 32)
		gid, _ := strconv.ParseUint(nobody.Gid, 10, 32)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		s.must(os.Chown(s.dir, int(uid), int(gid)))
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.Addr = l.Addr().String()
	s.must(l.Close())
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	c := exec.Command(filepath.Join(s.bin, name), args...)
	c.Dir, c.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	return c
}

// Restart kills the server if it runs, starts it with these NAME=VALUE
// settings, and waits until it has recovered.
func (s *Server) Restart(settings ...string) error {
	s.Kill()
	host, port, _ := net.SplitHostPort(s.Addr)
	args := []string{"-D", "data", "-h", host, "-p", port, "-k", "", "-c", "shared_buffers=32MB", "-c", "dynamic_shared_memory_type=mmap"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	var log strings.Builder
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if !s.running() { // it will not start until the last one's children have gone
			log.Reset()
			process, exited := s.command("postgres", args...), make(chan struct{})
			process.Stderr = &log
			if err := process.Start(); err != nil {
				return err
			}
			s.process, s.exited = process, exited
			go func() {
				_ = process.Wait()
				close(exited)
			}()
		}
		if s.exec("postgres", "SELECT 1") == nil {
			return nil
		}
	}
	s.Kill()
	return errors.New("PostgreSQL did not start:\n" + log.String())
}

func (s *Server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

// Kill sends SIGKILL to the server and, where /proc lists them, its children.
// Elsewhere they end by themselves.
func (s *Server) Kill() {
	if !s.running() {
		return
	}
	_ = s.process.Process.Signal(syscall.SIGSTOP) // so that it starts and reaps no more
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", s.process.Process.Pid))
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	_ = s.process.Process.Kill()
	<-s.exited
}

// NewDatabase makes an empty database, and returns its address without the password.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("ledger", s.databases.Add(1))
	if err := s.exec("postgres", "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return s.address(name)
}

func (s *Server) address(database string) string {
	return "postgres://countersign@" + s.Addr + "/" + database + "?sslmode=disable"
}

// WithPassword returns an address with [Password] in it.
func WithPassword(address string) string { return strings.Replace(address, "@", ":"+Password+"@", 1) }

func (s *Server) exec(database, statement string) error {
	db, err := sql.Open("pgx", WithPassword(s.address(database)))
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err = db.ExecContext(ctx, statement)
	return err
}
