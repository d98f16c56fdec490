package doctor

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/targets"
)

// files checks that what is secret can be read here, and by no other account.
func (e *exam) files() {
	before := len(e.findings)
	e.private(e.Dir, Warn)
	for _, k := range e.All() {
		e.private(k.Path, Fail)
	}
	sessions, _ := filepath.Glob(e.Path("sessions/*")) // the pattern is well formed
	for _, path := range sessions {
		e.private(path, Fail)
	}
	if address := e.Config.Ledger; address != "" && ledger.IsFile(address) {
		e.private(e.Path(address), Fail)
	}
	// A container's secrets are often mounted for all to read, inside it.
	if key := e.Config.Serve.TLSKey; key != "" {
		e.private(e.Path(key), Warn)
	}
	for _, s := range secrets(reflect.ValueOf(e.Config)) {
		if _, err := s.Read(e.Dir); err != nil {
			e.report("files", "config.yaml", "", err)
		} else if s.File != "" {
			e.private(e.Path(s.File), Warn)
		}
	}
	if len(e.findings) == before {
		e.note("files", OK, "keys and credentials are for their owner alone")
	}
}

func (e *exam) private(path, status string) {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm()&0o077 == 0 || runtime.GOOS == "windows" { // whose modes mean nothing
		return
	}
	e.note("files", status, "%s has mode %04o, which lets other accounts in: run chmod go-rwx on it", path, info.Mode().Perm())
	if status == Fail {
		e.findings[len(e.findings)-1].Reason = attest.Forbidden
	}
}

// secrets finds every credential in a configuration, whichever driver it is for.
func secrets(v reflect.Value) (all []targets.Secret) {
	switch v.Kind() {
	case reflect.Struct:
		if s, ok := reflect.TypeAssert[targets.Secret](v); ok {
			return []targets.Secret{s}
		}
		for field, value := range v.Fields() {
			if field.IsExported() {
				all = append(all, secrets(value)...)
			}
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			all = append(all, secrets(item)...)
		}
	}
	return all
}
