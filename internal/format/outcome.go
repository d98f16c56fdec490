package format

import "errors"

// A ProbeRequest lets one probe read the target for one claim.
type ProbeRequest struct {
	Action    ID     `json:"action"`  // whose fields it may read
	Binding   ID     `json:"binding"` // whose tool says how
	Claim     ID     `json:"claim"`
	Ext       Object `json:"ext,omitempty"`
	Nonce     string `json:"nonce"`
	NotAfter  Time   `json:"notAfter"`
	NotBefore Time   `json:"notBefore"`
	Probe     string `json:"probe"`
	Signer    ID     `json:"signer"`
}

// Kind implements [Predicate].
func (*ProbeRequest) Kind() Kind            { return KindProbeRequest }
func (r *ProbeRequest) header() Header      { return Header{Signer: r.Signer} }
func (r *ProbeRequest) subjects() []subject { return about("action", r.Action) }
func (r *ProbeRequest) validate() error     { return interval(r.NotBefore, r.NotAfter) }

// Levels of independence between a gateway and a probe.
const (
	Unobserved     = "unobserved" // also an outcome
	Logical        = "logical"
	Process        = "process"
	Container      = "container"
	Network        = "network"
	Organizational = "organizational"
)

// Separations lists the levels that a gateway or probe may declare, lowest first.
var Separations = []string{Logical, Process, Container, Network}

// An Observation is what a probe saw.
type Observation struct {
	Ext        Object            `json:"ext,omitempty"`
	Fields     map[string]string `json:"fields,omitempty"`
	Reply      ID                `json:"reply"` // a commitment
	Request    ID                `json:"request"`
	Separation string            `json:"separation"`
	Signer     ID                `json:"signer"`
	Time       Time              `json:"time"`
	Version    string            `json:"version,omitempty"`
}

// Kind implements [Predicate].
func (*Observation) Kind() Kind            { return KindObservation }
func (o *Observation) header() Header      { return Header{Signer: o.Signer} }
func (o *Observation) subjects() []subject { return about("probe-request", o.Request) }

func (o *Observation) validate() error {
	if err := oneOf("separation", o.Separation, Separations...); err != nil {
		return err
	}
	return names(o.Fields)
}

// Dispatch records.
const (
	Acknowledged    = "ACKNOWLEDGED"
	Rejected        = "REJECTED"
	NotSent         = "NOT_SENT"
	DispatchUnknown = "DISPATCH_UNKNOWN"
)

// Outcomes, with [Unobserved].
const (
	Failed     = "failed"
	Confirmed  = "confirmed"
	Unresolved = "unresolved"
)

// ReviewInternal says that nobody outside reviewed the deployment.
const ReviewInternal = "INTERNAL"

// A Manifest is a gateway's account of one claim.
type Manifest struct {
	Action       ID       `json:"action"`
	Artifact     ID       `json:"artifact,omitempty"`
	Binding      ID       `json:"binding"`
	Claim        ID       `json:"claim"`
	Decisions    []ID     `json:"decisions,omitempty"`
	Dispatch     string   `json:"dispatch"`
	Ext          Object   `json:"ext,omitempty"`
	Grant        ID       `json:"grant"`
	Independence string   `json:"independence"`
	Limitations  []string `json:"limitations,omitempty"`
	Observation  ID       `json:"observation,omitempty"`
	Outcome      string   `json:"outcome"`
	Reason       string   `json:"reason,omitempty"` // a code for why the write failed
	Request      ID       `json:"request,omitempty"`
	Review       string   `json:"review"`
	Separation   string   `json:"separation"`
	Signer       ID       `json:"signer"`
	// StoppedAt is the file of a set, counted from 1, that Dispatch is about. Those
	// before it were acknowledged, and the others not sent. With 0 it is about all.
	StoppedAt  int64 `json:"stoppedAt,omitzero"`
	Supersedes ID    `json:"supersedes,omitempty"`
}

func (m *Manifest) needsVersion2() bool { return m.StoppedAt != 0 }

// Kind implements [Predicate].
func (*Manifest) Kind() Kind       { return KindManifest }
func (m *Manifest) header() Header { return Header{Signer: m.Signer} }

func (m *Manifest) subjects() []subject {
	if m.Artifact == "" {
		return about("action", m.Action)
	}
	return append(about("action", m.Action), about("artifact", m.Artifact)...)
}

func (m *Manifest) validate() error {
	if err := oneOf("dispatch", m.Dispatch, Acknowledged, Rejected, NotSent, DispatchUnknown); err != nil {
		return err
	}
	if err := oneOf("outcome", m.Outcome, Failed, Unobserved, Confirmed, Unresolved); err != nil {
		return err
	}
	if err := oneOf("separation", m.Separation, Separations...); err != nil {
		return err
	}
	if err := oneOf("review", m.Review, ReviewInternal); err != nil {
		return err
	}
	if m.StoppedAt != 0 && m.Dispatch == Acknowledged {
		return errors.New("a set does not stop at a file that was acknowledged")
	}
	if (m.Request == "") != (m.Observation == "") {
		return errors.New("a probe request and an observation go together")
	}
	return nil
}

// A Receipt places a manifest in the log.
type Receipt struct {
	Ext      Object `json:"ext,omitempty"`
	Index    int64  `json:"index"`
	Manifest ID     `json:"manifest"`
	Signer   ID     `json:"signer"`
	Time     Time   `json:"time"`
}

// Kind implements [Predicate].
func (*Receipt) Kind() Kind            { return KindReceipt }
func (r *Receipt) header() Header      { return Header{Signer: r.Signer} }
func (r *Receipt) subjects() []subject { return about("manifest", r.Manifest) }
func (*Receipt) validate() error       { return nil }
