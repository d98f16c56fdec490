package declared

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/artifact"
	"github.com/countersign/countersign/probe"
)

// A step is a write or a read, as declared.
type step interface {
	// try fills in the step and throws the result away.
	try(v values, reads bool) error
	// streams reports whether its body or input is the artifact.
	streams() bool
	picked() picks
}

// A spec is a tool's declaration.
type spec[S step] struct {
	Write *S `json:"write"`
	Read  *S `json:"read"`

	uses map[string]bool // the write's placeholders
	seen map[string]bool // the read's
}

// parse returns a checked declaration, which the caller must not change. Those
// of HTTP are remembered, since to check one costs as much as its request.
func parse[S step](data []byte) (*spec[S], error) {
	if remembered, ok := any(httpSpecs).(func([]byte) (*spec[S], error)); ok {
		return remembered(data)
	}
	return decodeSpec[S](data)
}

var httpSpecs = format.Memo(decodeSpec[request])

// decodeSpec reads a declaration and checks it, by filling it in with samples.
func decodeSpec[S step](data []byte) (*spec[S], error) {
	s := &spec[S]{uses: map[string]bool{}, seen: map[string]bool{}}
	if err := targets.Decode("the target", data, s); err != nil {
		return nil, err
	}
	if s.Write == nil {
		return nil, attest.BadInput.Errorf("the target has no write")
	}
	if err := (*s.Write).try(samples(s.uses), false); err != nil {
		return nil, attest.BadInput.Errorf("the target's write: %v", err)
	}
	if p := (*s.Write).picked(); p.Fields != nil || p.Version != "" {
		return nil, attest.BadInput.Errorf("the target's write picks from its reply, which confirms nothing: move that to read")
	}
	if s.uses["/"+artifactFile] {
		return nil, attest.BadInput.Errorf("${/artifact_file} is the actor's file, which nothing has hashed: write ${artifact_file}")
	}
	if s.Read != nil {
		if err := s.checkRead(*s.Read); err != nil {
			return nil, attest.BadInput.Errorf("the target's read: %v", err)
		}
	}
	if !s.takesSet() {
		return s, nil
	}
	for _, name := range []string{format.FilesField, "/" + format.FilesField, "/" + format.FileNameField, "/" + format.ArtifactField} {
		if s.uses[name] || s.seen[name] {
			return nil, attest.BadInput.Errorf("a write for each file cannot use ${%s}: it has ${artifact_name} and ${artifact}", name)
		}
	}
	for _, step := range []*S{s.Write, s.Read} {
		if r, ok := any(step).(*request); ok && r != nil {
			r.named = true
		}
	}
	return s, nil
}

func (s *spec[S]) checkRead(read S) error {
	if err := read.try(samples(s.seen), true); err != nil {
		return err
	}
	for name := range s.seen {
		if name[0] == '/' || name == artifactFile {
			return attest.BadInput.Errorf("a probe has only fields and the effect key, so not ${%s}", name)
		}
	}
	if read.streams() {
		return attest.BadInput.Errorf("a probe does not have %s", artifactBytes)
	}
	return read.picked().check()
}

// samples notes each name that is asked for.
func samples(asked map[string]bool) values {
	return func(name string) (string, error) {
		if strings.HasPrefix(name, secretPrefix) {
			return "", errors.New("only a request takes ${secret:NAME}: give a program or a server its secrets in config.yaml, as variables")
		}
		asked[name] = true
		return "1", nil
	}
}

func (s *spec[S]) publishes() bool { return (*s.Write).streams() || s.uses[artifactFile] }

// define makes a field of each name in the templates, and expects of each
// observed field that it equal the action's field of that name.
func define[S step](data []byte) (format.Tool, error) {
	s, err := parse[S](data)
	if err != nil {
		return format.Tool{}, err
	}
	tool := format.Tool{Class: format.ClassOutward, Fields: map[string]format.Field{}}
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.uses)), maps.Keys(s.seen))
	if s.publishes() {
		names = append(names, format.ArtifactField)
	}
	for _, name := range names {
		if name[0] != '/' && name != effectKey && name != artifactFile {
			tool.Fields[name] = format.Field{From: "/" + name}
		}
	}
	if s.Read != nil {
		tool.Expect = map[string]format.Expectation{}
		for name := range (*s.Read).picked().Fields {
			if _, ok := tool.Fields[name]; ok {
				tool.Expect[name] = format.Expectation{Field: name}
			}
		}
	}
	if tool.Files = s.takesSet(); tool.Files {
		delete(tool.Fields, format.ArtifactField)
		delete(tool.Fields, format.FileNameField)
		tool.Fields[format.FilesField] = format.Field{From: "/" + format.FilesField}
	}
	return tool, nil
}

// plan adds nothing. It finds, before anyone is asked to approve, the arguments
// that the gateway would refuse or would not send.
func plan[S step](p *targets.Proposal) ([]byte, error) {
	s, err := parse[S](p.Definition.Target.Spec)
	if err != nil {
		return nil, err
	}
	if err := s.checkUsed(p); err != nil {
		return nil, err
	}
	fields, err := format.DeriveFields(p.Definition.Fields, p.Arguments)
	if err != nil {
		return nil, err
	}
	if p.Definition.Files {
		files, err := format.ParseFiles(fields[format.FilesField])
		if err != nil {
			return nil, attest.BadInput.Errorf("the tool publishes a set of files, so propose it with --artifact: %v", err)
		}
		fields = gate.FileFields(fields, files[0]) // any name that a set can have fits where one does
	} else if s.publishes() {
		if _, _, err := artifactOf(fields, p.Arguments); err != nil {
			return nil, err
		}
	}
	v, err := actual(fields, strings.Repeat("0", len(p.Definition.EffectKey)), p.Arguments)
	if err != nil {
		return nil, err
	}
	if err := s.try(v.with(artifactFile, "file")); err != nil {
		return nil, err
	}
	return p.Arguments, nil
}

// try covers the read too, so that no write is made that could never be observed.
func (s *spec[S]) try(v values) error {
	if err := (*s.Write).try(v, false); err != nil || s.Read == nil {
		return err
	}
	return (*s.Read).try(v, true)
}

func (s *spec[S]) checkUsed(p *targets.Proposal) error {
	var given map[string]jsontext.Value
	if err := json.Unmarshal(p.Arguments, &given); err != nil {
		return err
	}
	pointers := slices.Collect(maps.Keys(s.uses))
	for name, field := range p.Definition.Fields {
		pointers = append(pointers, field.From)
		if name == format.ArtifactField {
			delete(given, artifactFile)
		}
	}
	if p.Definition.Files {
		delete(given, artifact.FoldersArgument)
	}
	for _, pointer := range pointers {
		if tokens := slices.Collect(jsontext.Pointer(pointer).Tokens()); len(tokens) > 0 {
			delete(given, tokens[0])
		}
	}
	if len(given) > 0 {
		return attest.BadInput.Errorf("%s takes no argument %.60q", p.Tool, slices.Min(slices.Collect(maps.Keys(given))))
	}
	return nil
}

// reader returns the read that a query is about, and its values.
func reader[S step](q *probe.Query) (*S, values, error) {
	s, err := parse[S](q.Spec)
	if err != nil {
		return nil, nil, err
	}
	if s.Read == nil {
		return nil, nil, attest.BadInput.Errorf("%s declares no read", q.Tool)
	}
	v, err := actual(q.Fields, q.EffectKey, nil)
	return s.Read, v, err
}
