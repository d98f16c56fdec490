package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/internal/format"
)

// A node is a YAML value with its aliases and merges written out. A scalar
// keeps its text, so YAML's guesses never turn 1.10, no or 0123 into
// something else.
type node struct {
	Position
	kind  yaml.Kind
	tag   string // what YAML would take a scalar for
	text  string
	key   string  // in the mapping that holds it
	items []*node // of a sequence or a mapping
}

func (n *node) isNull() bool { return n.tag == "!!null" }

// child returns a mapping's value by its key, or a sequence's scalar by its text.
func (n *node) child(name string) *node {
	for _, item := range n.items {
		if item.key == name || n.kind == yaml.SequenceNode && item.text == name {
			return item
		}
	}
	return nil
}

// plain returns the content without its layout, for a digest.
func (n *node) plain() any {
	v, _ := n.value(func(n *node) (any, error) { return []string{n.tag, n.text}, nil })
	return v
}

// value returns n as maps and slices of whatever scalar gives.
func (n *node) value(scalar func(*node) (any, error)) (any, error) {
	if n.kind == yaml.ScalarNode {
		return scalar(n)
	}
	list, members := []any{}, map[string]any{}
	for _, item := range n.items {
		v, err := item.value(scalar)
		if err != nil {
			return nil, err
		}
		list, members[item.key] = append(list, v), v
	}
	if n.kind == yaml.SequenceNode {
		return list, nil
	}
	return members, nil
}

// A source remembers where a struct was read from.
type source struct{ node *node }

func (s *source) setSource(n *node) { s.node = n }

// at returns the position of the value at path, or of as much of it as exists.
func (s *source) at(path ...string) Position {
	n := s.node
	if n == nil {
		return Position{}
	}
	for _, name := range path {
		next := n.child(name)
		if next == nil {
			break
		}
		n = next
	}
	return n.Position
}

// A parser reads the documents of one file.
type parser struct {
	file     string
	values   int // so far, which stops a small file whose aliases multiply
	bytes    int // likewise
	findings Findings
}

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// parse returns false if the file is not YAML, and says why in p.findings.
func (p *parser) parse(data []byte) (documents []*node, ok bool) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var root yaml.Node
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return documents, true
		}
		var n *node
		if err == nil {
			n, err = p.expand(root.Content[0], 0)
		}
		if err != nil {
			parts := yamlError.FindStringSubmatch(err.Error())
			line, _ := strconv.Atoi(parts[1])
			p.findings.fail(Position{p.file, max(line, 1)}, codeSyntax, "%s", parts[2]).
				fix("Save the file as YAML in UTF-8: indent with spaces, and quote text that starts with *, ! or @ or holds \": \".")
			return nil, false
		}
		if !n.isNull() {
			documents = append(documents, n)
		}
	}
}

func (p *parser) expand(y *yaml.Node, depth int) (*node, error) {
	p.values, p.bytes = p.values+1, p.bytes+len(y.Value)
	switch {
	case p.values > format.MaxPolicyValues:
		return nil, format.OverLimit("the file, with its aliases written out", format.MaxPolicyValues, "values")
	case p.bytes > format.MaxPolicy:
		return nil, format.OverLimit("the file, with its aliases written out", format.MaxPolicy, "bytes")
	case depth > format.MaxNesting:
		return nil, fmt.Errorf("line %d: %w", y.Line, format.OverLimit("nesting", format.MaxNesting, "levels"))
	case y.Kind == yaml.AliasNode:
		return p.expand(y.Alias, depth+1)
	case y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str":
		return nil, fmt.Errorf("line %d: YAML takes %.40q for a tag, and would drop it", y.Line, y.Tag)
	}
	n := &node{Position: Position{p.file, y.Line}, kind: y.Kind, tag: y.ShortTag(), text: y.Value}
	for _, item := range y.Content {
		child, err := p.expand(item, depth+1)
		if err != nil {
			return nil, err
		}
		n.items = append(n.items, child)
	}
	if n.kind == yaml.MappingNode {
		n.items = p.members(n.items)
	}
	return n, nil
}

// members pairs a mapping's keys with its values, and applies <<.
func (p *parser) members(pairs []*node) (members []*node) {
	var merged []*node
	lines := map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		key, value := pair[0], pair[1]
		switch first := lines[key.text]; {
		case key.kind != yaml.ScalarNode:
			p.findings.fail(key.Position, codeValue, "a key must be text").fix("Quote text that holds { or [.")
		case first != 0:
			p.findings.fail(key.Position, codeDuplicate, "the key %.60q is already on line %d", key.text, first).fix("Keep one of them.")
		case key.tag == "!!merge" && value.kind == yaml.SequenceNode:
			merged = append(merged, value.items...)
		case key.tag == "!!merge":
			merged = append(merged, value)
		default:
			value.key, value.Position = key.text, key.Position
			members = append(members, value)
		}
		lines[key.text] = key.Line
	}
	for _, m := range merged {
		if m.kind != yaml.MappingNode {
			p.findings.fail(m.Position, codeValue, "<< can only merge mappings").fix("Give it the alias of a mapping.")
			continue
		}
		for _, value := range m.items {
			if lines[value.key] == 0 {
				lines[value.key], members = value.Line, append(members, value)
			}
		}
	}
	return members
}
