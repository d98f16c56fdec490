package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/visible"
)

// The ways of holding a control that do not rest on the agent's good will.
const (
	nativeEnforced  = "native-enforced"
	sandboxEnforced = "sandbox-enforced"
)

// A Control is one cell of the host matrix. It is what the policy declares of
// the host: nothing here observes one.
type Control struct {
	Host        string   `json:"host"`
	Role        string   `json:"role,omitempty"` // none for a control of the whole host
	Name        string   `json:"name"`
	Status      string   `json:"status"`
	Enforced    bool     `json:"enforced"`             // natively or by a sandbox
	ReliedOnBy  []string `json:"reliedOnBy,omitempty"` // bindings
	Limitations []string `json:"limitations,omitempty"`

	at Position
}

func (c Control) String() string {
	held := map[string]string{
		nativeEnforced:    "the host itself enforces it",
		sandboxEnforced:   "a sandbox enforces it",
		"prompt-enforced": "the agent is only asked to keep to it",
	}
	where := c.Host
	if c.Role != "" {
		where += "/" + c.Role
	}
	return where + " " + c.Name + " is " + visible.Line(c.Status) + ": " + cmp.Or(held[c.Status], "nothing holds it")
}

// Controls says how each host holds each control, and which bindings rely on it.
func (p *Policy) Controls() (controls []Control) {
	for _, name := range sortedKeys(p.Hosts) {
		h := p.Hosts[name]
		roles := map[string]*hostRole{"": {Controls: h.Controls, source: h.source}}
		maps.Copy(roles, h.Roles)
		for _, role := range sortedKeys(roles) {
			r := roles[role]
			for _, control := range minus(sortedKeys(r.Controls), sortedKeys(p.ModeValues)) {
				c := Control{Host: name, Role: role, Name: control, Status: r.Controls[control], Limitations: r.Limitations, at: r.at(control)}
				c.Enforced = c.Status == nativeEnforced || c.Status == sandboxEnforced
				for _, b := range p.Bindings {
					if slices.ContainsFunc(b.ReliesOn, func(r *reliance) bool { return p.offers(r, c) && slices.Contains(r.Controls, control) }) {
						c.ReliedOnBy = append(c.ReliedOnBy, b.ID)
					}
				}
				controls = append(controls, c)
			}
		}
	}
	return controls
}

// offers reports whether c is a control of r's role, or one of its host that
// the role does not restate.
func (p *Policy) offers(r *reliance, c Control) bool {
	if r.Host != c.Host {
		return false
	}
	role := p.Hosts[r.Host].Roles[r.Role]
	return r.Role == c.Role || c.Role == "" && role != nil && role.Controls[c.Name] == ""
}

func hostsDigest(hosts map[string]*host) format.ID {
	content := map[string]any{}
	for name, h := range hosts {
		content[name] = h.node.plain()
	}
	return digest(content)
}

// checkEnforcement is C-7, for what bindings rely on and what the policy claims.
func (c *compiler) checkEnforcement() {
	controls := c.Controls()
	for _, control := range controls {
		if !slices.Contains(enums["status"], control.Status) {
			c.fail(control.at, codeValue, "%s cannot be %.60q", control.Name, control.Status).fix("%s", suggest(control.Status, enums["status"]))
		}
	}
	for _, u := range c.units {
		if u.declared != nil {
			c.checkReliance(u, controls)
		}
		if c.Conformance != nil && c.Conformance.Profile != Modeled && u.Enforcement != format.Enforced {
			c.fail(u.at("enforcement"), "C-7", "%s is %s, and the policy claims to be %s", u.Name, u.Enforcement, c.Conformance.Profile).
				fix("Enforce it, or claim %s.", Modeled)
		}
	}
	if c.Conformance == nil {
		return
	}
	if bare := c.bareStages(); bare != nil {
		c.fail(c.Conformance.at(), "C-7", "the policy claims to be %s, and has no binding for %s", c.Conformance.Profile, join(bare)).
			fix("Attach a binding to each, or drop the claim.")
	}
	if c.Conformance.Profile == evidenced {
		c.fail(c.Conformance.at(), "C-7", "a policy cannot show that it is %s", evidenced).fix("Claim %s here, and publish measures from the log.", Enforced)
	}
}

func (c *compiler) checkReliance(u *unit, controls []Control) {
	enforced := u.Enforcement == format.Enforced
	if enforced && u.Sandbox != "" && len(u.declared.ReliesOn) == 0 {
		c.fail(u.at("sandbox"), "C-7", "%s is presented as enforced by a sandbox, and nothing says how that is held", u.Name).
			fix("Name the host's controls under reliesOn.")
	}
	for _, r := range u.declared.ReliesOn {
		h := c.Hosts[r.Host]
		if h == nil {
			c.unknown(r.at("host"), codeReference, "host", r.Host, sortedKeys(c.Hosts))
			continue
		}
		if r.Role != "" && h.Roles[r.Role] == nil {
			c.unknown(r.at("role"), codeReference, "role", r.Role, sortedKeys(h.Roles))
			continue
		}
		offered := map[string]Control{}
		for _, control := range controls {
			if c.offers(r, control) {
				offered[control.Name] = control
			}
		}
		for _, name := range r.Controls {
			if control, ok := offered[name]; !ok {
				c.unknown(r.at("controls", name), codeReference, "control", name, sortedKeys(offered))
			} else if enforced && !control.Enforced {
				c.fail(r.at("controls", name), "C-7", "%s is presented as enforced, and %s", u.Name, control).
					fix("Rely on a control that the host or a sandbox enforces, or set enforcement to shadow.")
			}
		}
	}
}
