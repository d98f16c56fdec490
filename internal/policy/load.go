// Package policy reads a Gated Permissions policy, checks it, and compiles it
// to the bindings that the root signs.
//
// Call [Load], then [Policy.Report] to show what is wrong or [Policy.Compile]
// for the bindings. [Plan] compares those with what is published.
// docs/policy.md describes the language.
package policy

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/textfile"
)

// A Policy is the content of a file or of a folder's files, merged.
type Policy struct {
	// Digest covers the content and the trust files that it names, but not
	// comments, layout or line endings.
	Digest format.ID

	document
	kinds     targets.Kinds // that its tools may have
	path      string
	files     []string
	sources   []source // of every document
	hostsID   format.ID
	faults    Findings // met while reading
	truncated bool     // a file could not be parsed, so other checks would mislead
}

// Load reads a file, or every .yaml, .yml and .json file in and below a folder.
// It fails only if there is nothing to read: whatever is wrong inside the files
// is left for [Policy.Report], so that one run reports it all.
func Load(kinds targets.Kinds, path string) (*Policy, error) {
	names, err := policyFiles(path)
	if err != nil {
		return nil, attest.BadInput.Errorf("cannot read the policy: %v", err)
	}
	var files []*file
	for _, name := range names {
		data, err := textfile.Read(name, format.MaxPolicy)
		if err != nil {
			return nil, attest.ReasonOf(err).Errorf("cannot read the policy: %v", err)
		}
		files = append(files, readFile(name, data))
	}
	return assemble(kinds, path, files)
}

// Parse is [Load] for text that is in no file. The name is for findings.
func Parse(kinds targets.Kinds, name string, text []byte) (*Policy, error) {
	p, err := assemble(kinds, name, []*file{readFile(name, text)})
	if err == nil {
		p.files = nil // so no commit is named for it
	}
	return p, err
}

func assemble(kinds targets.Kinds, path string, files []*file) (*Policy, error) {
	p := merge(kinds, files)
	p.path = path
	if p.node == nil && !p.truncated {
		return nil, attest.BadInput.Errorf("%s holds no policy: want a .yaml, .yml or .json file that is not empty", path)
	}
	return p, nil
}

func policyFiles(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, d fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return err
		case hidden && d.IsDir():
			return fs.SkipDir
		case !hidden && !d.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			names = append(names, filepath.Join(path, name))
		}
		return nil
	})
	return names, err
}

type file struct {
	name      string
	documents []*document
	findings  Findings
	parsed    bool
}

func readFile(name string, data []byte) *file {
	p := parser{file: name}
	roots, ok := p.parse(data)
	f := &file{name: name, findings: p.findings, parsed: ok}
	for _, root := range roots {
		d := new(document)
		decoder{&f.findings}.decode(root, reflect.ValueOf(d).Elem(), key{name: "a policy"})
		f.documents = append(f.documents, d)
	}
	return f
}

func merge(kinds targets.Kinds, files []*file) *Policy {
	p := &Policy{kinds: kinds}
	p.Hosts, p.ModeValues = map[string]*host{}, map[string][]string{}
	var content []any
	trust := trustFiles(files)
	for _, f := range files {
		if slices.Contains(trust, filepath.Clean(f.name)) {
			continue
		}
		p.files = append(p.files, f.name)
		p.faults = append(p.faults, f.findings...)
		p.truncated = p.truncated || !f.parsed
		for _, d := range f.documents {
			p.include(d)
			content = append(content, d.node.plain())
		}
	}
	for _, e := range p.Evidence {
		e.resolveSigner(&p.faults)
		content = append(content, string(e.trust))
	}
	p.Digest, p.hostsID = digest(content), hostsDigest(p.Hosts)
	return p
}

// include merges one document into the policy.
func (p *Policy) include(d *document) {
	if matrix := d.SchemaVersion == 4 && d.Hosts != nil; d.SchemaVersion > 1 && !matrix {
		p.faults.fail(d.at("schema_version"), codeValue, "this release cannot read schema_version %d", d.SchemaVersion).
			fix("Upgrade countersign, or write the file for version 1.")
	}
	if d.Conformance != nil && p.Conformance != nil {
		p.faults.duplicate(d.at("conformance"), "conformance", p.Conformance.at())
	}
	if d.Binding != nil {
		p.Bindings = append(p.Bindings, d.Binding)
	}
	for name, h := range d.Hosts {
		if first := p.Hosts[name]; first != nil {
			p.faults.duplicate(h.at(), "the host "+name, first.at())
		}
		p.Hosts[name] = h
	}
	for name, values := range d.ModeValues {
		p.ModeValues[name] = union(p.ModeValues[name], values)
	}
	p.node, p.Conformance = cmp.Or(p.node, d.node), cmp.Or(p.Conformance, d.Conformance)
	p.Tools = append(p.Tools, d.Tools...)
	p.Profiles = append(p.Profiles, d.Profiles...)
	p.Connectors = append(p.Connectors, d.Connectors...)
	p.Tokens = append(p.Tokens, d.Tokens...)
	p.Scopes = append(p.Scopes, d.Scopes...)
	p.Shapes = append(p.Shapes, d.Shapes...)
	p.Evidence = append(p.Evidence, d.Evidence...)
	p.Bindings = append(p.Bindings, d.Bindings...)
	p.Workloads = append(p.Workloads, d.Workloads...)
	p.Bypasses = append(p.Bypasses, d.Bypasses...)
	p.RequiredProfiles = union(p.RequiredProfiles, d.RequiredProfiles)
	p.RequiredProtected = union(p.RequiredProtected, d.RequiredProtected)
	p.RequiredControls = union(p.RequiredControls, d.RequiredControls)
	p.sources = append(p.sources, d.source)
}

// declares returns the position of a value in one of the top-level lists.
func (p *Policy) declares(list, value string) Position {
	for _, s := range p.sources {
		if n := s.node.child(list); n != nil && (n.text == value || n.child(value) != nil) {
			return s.at(list, value)
		}
	}
	return p.at()
}

func (fs *Findings) duplicate(at Position, what string, first Position) {
	fs.fail(at, codeDuplicate, "%s is already declared at %s", what, first).fix("Rename or remove one of them.")
}

func digest(content any) format.ID {
	data, _ := format.Marshal(content) // maps, slices and text that the parser found to be UTF-8
	return format.Sum(data)
}
