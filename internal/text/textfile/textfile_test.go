package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestReadFrom(t *testing.T) {
	for in, want := range map[string]string{
		"":                       "",
		"a":                      "a",
		"é\r\n":                  "é\r\n",
		"\xef\xbb\xbfé\n":        "é\n",
		"\xff\xfe\xe9\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\n": "é\n",
		// Invalid UTF-8 must reach the parser, which refuses it, and not be repaired.
		"a\xffb":             "a\xffb",
		"\xef\xbb\xbfa\xffb": "a\xffb",
	} {
		if got, err := ReadFrom(strings.NewReader(in), "in", 4); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", in, got, err)
		}
	}
	if _, err := ReadFrom(strings.NewReader("12345"), "in", 4); !errors.Is(err, format.ErrLimit) {
		t.Errorf("past the limit: %v", err)
	}
}

// As text it would be within the limit, so only its size can have refused it.
func TestALargeFileIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := Create(path, []byte("\xff\xfea\x00b\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path, 5); !errors.Is(err, format.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsNameTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "no", "file")
	_, read := Read(path, 1)
	for _, err := range []error{read, Create(path, nil, 0o600), Replace(path, nil, 0o600)} {
		if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOneOfManyCreatesWins(t *testing.T) {
	dir := t.TempDir()
	errs := make([]error, 8)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = Create(filepath.Join(dir, "key"), []byte(strconv.Itoa(i)), 0o600) })
	}
	wg.Wait()
	winner := string(testenv.ReadFile(t, dir, "key"))
	for i, err := range errs {
		if won := strconv.Itoa(i) == winner; won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s won, and %d got %v", winner, i, err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}

func TestReplace(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs modes and symbolic links")
	}
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := errors.Join(Replace(file, []byte("old"), 0o644), os.Symlink("file", link), Replace(link, []byte("new"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if got := testenv.ReadFile(t, file); string(got) != "new" {
		t.Errorf("the link's target holds %q", got)
	}
	if _, err := os.Readlink(link); err != nil {
		t.Errorf("the link is gone: %v", err)
	}
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
	if err := Replace(dir, nil, 0o600); err == nil {
		t.Error("replaced a folder")
	}
}
