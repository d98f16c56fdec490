package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/textfile"
)

// exitTimeout is how long a server has to exit once its input ends, and again after SIGTERM.
const exitTimeout = 2 * time.Second

// launch readies a server that speaks on its standard input and output.
func (l *link) launch(s *session) (_ mcp.Transport, err error) {
	if s.process, err = l.Ready(l.folders.Home, l.Command[0], cmp.Or(targets.InHome(l.folders.Home, l.Dir), l.folders.Work)); err != nil {
		return nil, err
	}
	s.known = s.process.Secrets
	return stdio{s}, nil
}

// A stdio starts its server where that cannot read the home. The SDK's own
// transport for a command ends the session at the first line that is no message.
type stdio struct{ *session }

func (t stdio) Connect(ctx context.Context) (mcp.Connection, error) {
	life, terminate := context.WithCancel(context.Background()) // it outlives the call that starts it
	c := &child{cmd: t.process.Command(life, t.link.Command[1:]...), terminate: terminate}
	c.cmd.Cancel = func() error { return c.cmd.Process.Signal(syscall.SIGTERM) }
	c.cmd.Stderr, c.cmd.WaitDelay = &t.stderr, exitTimeout
	stdout, err := c.cmd.StdoutPipe()
	if err == nil {
		c.WriteCloser, err = c.cmd.StdinPipe()
	}
	if err == nil {
		err = t.process.Start(c.cmd)
	}
	if err != nil {
		terminate()
		return nil, err
	}
	messages, w := io.Pipe()
	go func() { w.CloseWithError(t.sift(w, stdout)) }()
	return (&mcp.IOTransport{Reader: messages, Writer: c}).Connect(ctx)
}

// A child is a server's standard input. Closing it stops the server.
type child struct {
	io.WriteCloser
	cmd       *exec.Cmd
	terminate context.CancelFunc
}

func (c *child) Close() error {
	_ = c.WriteCloser.Close() // if that fails, the signal does it
	defer c.terminate()
	defer time.AfterFunc(exitTimeout, c.terminate).Stop()
	return c.cmd.Wait()
}

// sift passes on the lines that are messages, and logs the others.
func (t stdio) sift(messages io.Writer, stdout io.Reader) error {
	secrets, sometimes := byLine(t.secrets()), rate.Sometimes{First: 20, Interval: time.Minute}
	lines := bufio.NewScanner(textfile.NewReader(stdout))
	lines.Buffer(nil, mcp.DefaultMaxLineLength)
	for skipped := 0; lines.Scan(); {
		switch line := bytes.TrimSpace(lines.Bytes()); {
		case isMessage(line):
			// Once the session has ended nobody reads, and the server must not block on its way out.
			_, _ = messages.Write(slices.Concat(line, []byte("\n")))
		case len(line) > 0:
			skipped++
			sometimes.Do(func() {
				text := secrets.Quote(string(line))
				t.link.driver.Log.Warn("skipped a line that is no message on an MCP server's standard output", "server", t.link.Name, "line", text, "skipped", skipped)
				t.stray.Store(&text)
			})
		}
	}
	return lines.Err()
}

// isMessage reports whether a line is JSON-RPC: one message, or a batch of them.
func isMessage(line []byte) bool {
	var batch []json.RawMessage
	if json.Unmarshal(line, &batch) != nil && json.Valid(line) {
		batch = []json.RawMessage{line}
	}
	return len(batch) > 0 && !slices.ContainsFunc(batch, func(one json.RawMessage) bool {
		_, err := jsonrpc.DecodeMessage(one)
		return err != nil
	})
}

// byLine adds the lines of each secret that has several, such as a PEM key,
// since a server's output is logged a line at a time.
func byLine(secrets targets.Secrets) targets.Secrets {
	all := slices.Clone(secrets)
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			all = append(all, strings.TrimSpace(line))
		}
	}
	return all
}
