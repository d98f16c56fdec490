package platform

import "github.com/countersign/countersign/attest"

// DefaultAudience begins the audience of a token that binds a key, unless its rule has another.
const DefaultAudience = "countersign"

// BoundAudience returns the audience of a token that is good for one key alone.
func BoundAudience(audience string, key attest.ID) string { return audience + ":" + string(key) }
