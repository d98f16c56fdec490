package declared

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/probe"
)

// A Call is a read for a driver that carries it itself: a template of JSON
// arguments, and what to pick from the reply.
type Call struct {
	Arguments map[string]any `json:"arguments"`
	picks
}

// Define checks the call, and returns the fields that its template names.
func (c *Call) Define() (fields []string, _ error) {
	asked := map[string]bool{}
	if _, err := samples(asked).expandJSON(c.Arguments); err != nil {
		return nil, err
	}
	for name := range asked {
		if name[0] == '/' || name == artifactFile {
			return nil, attest.BadInput.Errorf("a probe has only fields and the effect key, so not ${%s}", name)
		} else if name != effectKey {
			fields = append(fields, name)
		}
	}
	return fields, c.check()
}

// Fill returns the call's arguments for one action.
func (c *Call) Fill(q *probe.Query) ([]byte, error) {
	v, err := actual(q.Fields, q.EffectKey, nil)
	if err != nil {
		return nil, err
	}
	filled, err := v.expandJSON(c.Arguments)
	if err != nil {
		return nil, err
	}
	return targets.Encode(filled)
}

// Pick reads the declared fields from the text of a reply.
func (c *Call) Pick(q *probe.Query, text string, secrets targets.Secrets) (*probe.Reading, error) {
	r := newReply(format.MaxArguments)
	fmt.Fprint(r, text)
	return c.read(q, r, secrets)
}
