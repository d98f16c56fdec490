package offline

import (
	"errors"
	"io/fs"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// WithState lends fn the memory in a file, and saves it. With no file, fn gets nil.
func (p Program) WithState(path string, fn func(*revocation.Memory)) error {
	if path == "" {
		fn(nil)
		return nil
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	memory := new(revocation.Memory)
	data, err := p.Read(path, format.MaxArguments)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, memory)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return attest.BadInput.Errorf("%s cannot be read as a state file, so mend it or name a new one: %v", path, err)
	}
	fn(memory)
	if data, err = json.Marshal(memory); err != nil {
		return err
	}
	return p.Write(path, append(data, '\n'))
}
