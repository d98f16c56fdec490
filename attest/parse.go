package attest

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/format"
)

// Parse reads files as one set. Each holds JSON values, one a line or
// pretty-printed; lines that are not ours are ignored.
func Parse(files ...[]byte) (*Set, error) {
	s := new(Set)
	for _, data := range files {
		if err := s.parse(data); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Set) parse(data []byte) error {
	if len(data) > format.MaxPacket {
		return format.OverLimit("a packet or journal", format.MaxPacket, "bytes")
	}
	data = bytes.TrimPrefix(data, byteOrderMark)
	if usual := usualSet(data); usual != nil {
		return s.Merge(usual)
	}
	return s.parseAny(data)
}

// parseAny reads JSON in any layout.
func (s *Set) parseAny(data []byte) error {
	objects, err := split(data)
	if err != nil {
		// As a whole it is not JSON, so each line stands or falls alone.
		objects = nil
		n := 0
		for text := range bytes.Lines(data) {
			if errors.Is(err, format.ErrLimit) {
				break
			}
			n++
			var found [][]byte
			// Files that were joined may have a mark on any line.
			found, err = split(bytes.TrimPrefix(text, byteOrderMark))
			if err != nil {
				s.damaged = cmp.Or(s.damaged, n)
			}
			objects = append(objects, found...)
		}
		if errors.Is(err, format.ErrLimit) {
			return err
		}
	}
	for _, object := range objects {
		if err := s.parseLine(object); errors.Is(err, format.ErrLimit) {
			return err
		}
	}
	return nil
}

var byteOrderMark = []byte("\ufeff")

// split returns the objects in a sequence of JSON values, and those that are
// elements of an array in it.
func split(data []byte) (objects [][]byte, _ error) {
	var start int64
	err := format.Walk(data, func(d *jsontext.Decoder, t jsontext.Token) error {
		outer := 0
		if d.StackDepth() > 0 {
			if kind, _ := d.StackIndex(1); kind == '[' {
				outer = 1
			}
		}
		switch {
		case t.Kind() == '{' && d.StackDepth() == outer+1:
			start = d.InputOffset() - 1
		case t.Kind() == '}' && d.StackDepth() == outer:
			// One too short to name a type is not ours, and would cost more than its text.
			if object := data[start:d.InputOffset()]; len(object) > len(format.PayloadType) {
				objects = append(objects, object)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

func (s *Set) parseLine(object []byte) error {
	if e := usualEnvelope(object); e != nil {
		return s.merge(e)
	}
	var l line
	if err := json.Unmarshal(object, &l); err != nil {
		return err
	}
	if l.PayloadType != format.PayloadType {
		lineType, _ := l.Type.(string)
		return format.LinesOf(s).Parse(lineType, object)
	}
	e, err := l.envelope()
	if err != nil {
		return err
	}
	return s.merge(e)
}
