package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/countersign/countersign/internal/targets/artifact"
	"github.com/countersign/countersign/internal/text/visible"
)

// Progress returns a function that says, every few seconds, how far a pass
// over the log has come.
func (s *Shell) Progress(verb string) func(done, total int64) {
	last := s.Now()
	return func(done, total int64) {
		if now := s.Now(); now.Sub(last) >= 2*time.Second && total > 0 {
			last = now
			s.Say("%s %d of %d entries (%d%%).", verb, done, total, 100*done/total)
		}
	}
}

// Artifacts returns a reader that shows its progress if a person is watching.
func (s *Shell) Artifacts() artifact.Reader {
	if out, ok := s.Stderr.(*os.File); ok && term.IsTerminal(int(out.Fd())) {
		return artifact.Reader{Progress: s.progressBar()}
	}
	return artifact.Reader{}
}

// progressBar draws one line, and wipes it when the file is done. Files that
// are read in a moment show nothing.
func (s *Shell) progressBar() func(path string, done, size int64) {
	const width, pause = 25, 100 * time.Millisecond
	var drawn int
	last := time.Now()
	return func(path string, done, size int64) {
		switch {
		case done == size && drawn > 0:
			fmt.Fprintf(s.Stderr, "\r%*s\r", drawn, "")
			drawn = 0
		case done < size && time.Since(last) >= pause:
			line := fmt.Sprintf("%.30s [%-*s] %3d%% of %d MB",
				visible.Line(filepath.Base(path)), width, strings.Repeat("=", int(width*done/size)), 100*done/size, size/1e6)
			fmt.Fprint(s.Stderr, "\r"+line)
			drawn, last = len(line), time.Now()
		}
	}
}
