package mux

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// PathUnresolved is the reason for a path that does not lead where its text says.
const PathUnresolved attest.Reason = "path_unresolved"

// CheckPath refuses a path that is not its own resolved form. A match is checked
// on a field's text, so only then does it hold of the file as well. The last
// parts need not exist. A relative path is taken as being in dir.
func CheckPath(dir, path string) error {
	native := filepath.FromSlash(path)
	switch clean := filepath.Clean(native); {
	case path == "" || strings.ContainsAny(filepath.ToSlash(path), "\x00\\") || path[0] == '~':
		return PathUnresolved.Errorf("%.200q is not a plain file path", path)
	case clean != native:
		return PathUnresolved.Errorf("write the path %.200q as %.200q", path, clean)
	case match.Climbs(path):
		return PathUnresolved.Errorf("the path %.200q has a .. segment, which leaves its folder", path)
	case filepath.IsAbs(native):
		dir = filepath.VolumeName(native) + string(filepath.Separator)
		native = strings.TrimPrefix(native, dir)
	case dir == "":
		return PathUnresolved.Errorf("the path %.200q is relative: give it in full, or set targets.workdir in config.yaml", path)
	}
	if native == "" || native == "." {
		return nil
	}
	if !filepath.IsLocal(native) {
		return PathUnresolved.Errorf("the path %.200q leaves the working folder", path)
	}
	for name := range strings.SplitSeq(native, string(filepath.Separator)) {
		if exists, err := checkName(dir, name); err != nil || !exists {
			return err
		}
		dir = filepath.Join(dir, name)
	}
	return nil
}

// CheckPaths is [CheckPath] for each of a tool's path fields.
func CheckPaths(dir string, tool format.Tool, arguments []byte) error {
	paths := maps.Clone(tool.Fields)
	maps.DeleteFunc(paths, func(_ string, f format.Field) bool { return !f.Path })
	if len(paths) == 0 {
		return nil
	}
	fields, err := format.DeriveFields(paths, arguments)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := CheckPath(dir, fields[name]); err != nil {
			return err
		}
	}
	return nil
}

// checkName goes by the folder's listing, since a file system or a server may
// open one name when it is asked for another.
func checkName(dir, name string) (exists bool, err error) {
	path := filepath.Join(dir, name)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return false, PathUnresolved.Errorf("cannot resolve %.200q: %v", path, err)
	}
	var twin bool
	for _, entry := range entries {
		if entry.Name() != name {
			twin = twin || strings.EqualFold(norm.NFC.String(entry.Name()), norm.NFC.String(name))
		} else if entry.Type()&(os.ModeSymlink|os.ModeIrregular) != 0 {
			return true, PathUnresolved.Errorf("%.200q is a symbolic link: give the path that it leads to", path)
		} else {
			return true, nil
		}
	}
	if _, err := os.Lstat(path); twin || err == nil {
		return true, PathUnresolved.Errorf("%.200q is another spelling of a name in that folder: write it as it is on disk", path)
	}
	return false, nil
}

func (m *Mux) checkPaths(call *gateway.Call) error {
	for _, name := range call.Paths {
		if path, ok := call.Fields[name]; ok {
			if err := CheckPath(m.workdir, path); err != nil {
				return err
			}
		}
	}
	return nil
}

// A pathWrite looks at its paths again at the last moment, since a link may
// have been made while the claim was under way.
type pathWrite struct {
	gateway.Write
	mux  *Mux
	call *gateway.Call
}

func (w pathWrite) Send(ctx context.Context) gateway.Result {
	if err := w.mux.checkPaths(w.call); err != nil {
		return gateway.Result{Dispatch: gateway.NotSent, Reason: attest.ReasonOf(err), Message: err.Error()}
	}
	return w.Write.Send(ctx)
}

// A pathSet is a [pathWrite] for each file of a set.
type pathSet struct {
	pathWrite
	set gateway.SetWrite
}

func (w pathSet) SendFile(ctx context.Context, i int) gateway.Result {
	if err := w.mux.checkPaths(w.call); err != nil {
		return gateway.Result{Dispatch: gateway.NotSent, Reason: attest.ReasonOf(err), Message: err.Error()}
	}
	return w.set.SendFile(ctx, i)
}
