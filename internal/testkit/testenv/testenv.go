// Package testenv gives tests the programs, public files and helpers that they share.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Absent skips the test for want of something, or fails it if
// COUNTERSIGN_TEST_ALL=1 says that everything should be there.
func Absent(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("COUNTERSIGN_TEST_ALL") == "1" {
		t.Fatalf("%s is absent, and COUNTERSIGN_TEST_ALL=1", what)
	}
	t.Skipf("%s is absent", what)
}

// Program returns the path of a program on PATH, or else of the last file that
// matches one of the patterns.
func Program(t testing.TB, name string, patterns ...string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, pattern := range patterns {
		if paths, _ := filepath.Glob(pattern); len(paths) > 0 {
			return paths[len(paths)-1]
		}
	}
	Absent(t, name)
	return ""
}

// Vectors returns a path under $COUNTERSIGN_VECTORS, the public test files.
// They are not part of the project, so without them a test always skips.
func Vectors(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("COUNTERSIGN_VECTORS")
	if dir == "" {
		t.Skip("COUNTERSIGN_VECTORS is not set")
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}

// ReadFile returns a file's content.
func ReadFile(t testing.TB, elem ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Eventually waits for something that another process does. Its patience is no measure of speed.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

// Must returns v, or panics with err.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Checkout is the top of the repository, whichever package is being tested.
var Checkout = func() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "imports_test.go")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}()
