package api

import "github.com/countersign/countersign/internal/format"

// A WitnessRequest asks what the witnesses have said.
type WitnessRequest struct {
	// Now has them shown the log first, unless they have lately seen all of it.
	Now bool `json:"now,omitzero"`
}

// Witnessing is how the last asking of the witnesses went, on the authority's word.
type Witnessing struct {
	Configured int            `json:"configured"` // how many witnesses the authority has
	Size       int64          `json:"size"`       // of the log that they were shown
	Behind     int64          `json:"behind"`     // how many entries have come since
	At         format.Time    `json:"at,omitzero"`
	Witnesses  []WitnessState `json:"witnesses"`
}

// A WitnessState is one witness's answer.
type WitnessState struct {
	Name  string `json:"name"`
	Error string `json:"error,omitempty"` // why it did not cosign
}

// Covering returns the indexes for which [Authority.Vouch] gives the head that was witnessed.
func (w *Witnessing) Covering() []int64 {
	if w == nil || w.Size == 0 {
		return nil
	}
	return []int64{w.Size - 1}
}

// TileHeight is how many levels of the log's tree a C2SP tile spans.
const TileHeight = 8

// A Tile names some hashes of the log's tree.
type Tile struct {
	Level int   `json:"level"`
	Index int64 `json:"index"`
	Width int   `json:"width"`
}
