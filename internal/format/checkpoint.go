package format

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

// A Checkpoint is the state of a log, written as the text of a C2SP checkpoint.
type Checkpoint struct {
	Origin string
	Size   int64
	Hash   tlog.Hash
}

func (c Checkpoint) String() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Hash) }

// MarshalText implements [encoding.TextMarshaler].
func (c Checkpoint) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Checkpoint) UnmarshalText(text []byte) (err error) {
	lines := strings.SplitN(string(text), "\n", 4)
	if len(lines) != 4 || lines[3] != "" {
		return errors.New("a checkpoint has three lines")
	}
	c.Origin = lines[0]
	if c.Size, err = whole([]byte(lines[1])); err != nil {
		return err
	}
	if c.Hash, err = tlog.ParseHash(lines[2]); err != nil {
		return err
	}
	if strconv.FormatInt(c.Size, 10) != lines[1] || c.Hash.String() != lines[2] {
		return errors.New("a checkpoint has one spelling")
	}
	return nil
}
