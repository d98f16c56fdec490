package gate

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Files returns the set that an action publishes, or nil if its tool takes none.
func Files(t format.Tool, a *format.Action) ([]format.File, error) {
	if !t.Files {
		return nil, nil
	}
	files, err := format.ParseFiles(a.Fields[format.FilesField])
	if err != nil {
		return nil, attest.StatementMalformed.Errorf("the action's field %s: %v", format.FilesField, err)
	}
	return files, nil
}

// FileTool returns a tool that takes a set as one that takes a single file of it.
func FileTool(t format.Tool) format.Tool {
	fields := map[string]format.Field{}
	maps.Copy(fields, t.Fields)
	delete(fields, format.FilesField)
	for _, name := range []string{format.ArtifactField, format.FileNameField} {
		fields[name] = format.Field{From: "/" + name}
	}
	t.Files, t.Fields, t.EffectKey = false, fields, slices.Clone(t.EffectKey)
	if i := slices.Index(t.EffectKey, format.FilesField); i >= 0 {
		t.EffectKey[i] = format.FileNameField
	}
	return t
}

// FileFields returns an action's fields as they are for one file of its set.
func FileFields(fields map[string]string, f format.File) map[string]string {
	own := maps.Clone(fields)
	delete(own, format.FilesField)
	own[format.ArtifactField], own[format.FileNameField] = string(f.Digest), f.Name
	return own
}

// OfEachFile reports whether a requirement must be met for each file of a set.
func OfEachFile(t format.Tool, r format.Requirement) bool {
	return t.Files && r.Field == format.ArtifactField
}

// SetSubject is the subject under which a grant cites the attestations that,
// between them, name every file of a set.
func SetSubject(a *format.Action) string {
	return string(format.Sum([]byte(a.Fields[format.FilesField])))
}
