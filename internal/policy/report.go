package policy

// GPP is the draft of the Gated Permissions Process that policies follow.
const GPP = "0.19"

// GPP's profiles. Only records can show the last, so no policy supports it.
const (
	Modeled   = "modeled"
	Enforced  = "enforced"
	evidenced = "evidenced"
)
