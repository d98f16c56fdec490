package doctor

import (
	"context"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
)

// witnesses reports their last answers. No action waits for one, so a fault is a warning.
func (e *exam) witnesses(ctx context.Context) {
	a, err := e.Authority(ctx, nil)
	var last *api.Witnessing
	if err == nil {
		last, err = a.Witnessing(ctx, new(api.WitnessRequest))
	}
	if err != nil {
		e.note("witness", Warn, "%v", err)
		return
	}
	if last.Configured > 0 && len(last.Witnesses) == 0 {
		e.note("witness", Warn, "none has been asked in the last day: run `countersign journal publish`, or serve the authority")
	}
	for _, w := range last.Witnesses {
		if w.Error != "" {
			e.note("witness", Warn, "%s did not cosign on %s: %s", w.Name, last.At, visible.Line(w.Error))
		} else {
			e.note("witness", OK, "%s cosigned on %s, and the log has had %s since", w.Name, last.At, english.Count(last.Behind, "entry"))
		}
	}
}
