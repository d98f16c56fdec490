package format

import "errors"

// A Root is one version of the trust anchor.
type Root struct {
	Ext       Object         `json:"ext,omitempty"`
	Journal   Tip            `json:"journal,omitzero"` // the journal that this version continues
	Keys      []Key          `json:"keys"`
	MaxLife   map[Role]int64 `json:"maxLife"` // seconds; a role that is absent cannot be certified
	Origin    string         `json:"origin"`  // names the log, the same in every version
	Previous  ID             `json:"previous,omitempty"`
	Threshold int64          `json:"threshold"`
	Version   int64          `json:"version"`
}

// Kind implements [Predicate].
func (*Root) Kind() Kind            { return KindRoot }
func (r *Root) header() Header      { return Header{Previous: r.Previous} }
func (r *Root) subjects() []subject { return about("key", r.Keys[0].ID()) }

func (r *Root) validate() error {
	ids := make([]ID, len(r.Keys))
	for i, k := range r.Keys {
		if err := k.validate(); err != nil {
			return err
		}
		ids[i] = k.ID()
	}
	first := r.Version == 1
	switch {
	case r.Threshold < 1 || r.Threshold > int64(len(r.Keys)):
		return errors.New("the threshold must be between 1 and the number of keys")
	case len(r.Keys) > MaxSignatures/2:
		return errors.New("too many keys")
	case !distinct(ids):
		return errors.New("a key is listed twice")
	case r.Version < 1, first != (r.Previous == ""), first != (r.Journal.Hash == ""), first != (r.Journal.Length == 0):
		return errors.New("every version but the first names the one before it, and the journal")
	case !IsName(r.Origin):
		return errors.New("the origin must be a name")
	}
	return names(r.MaxLife)
}

// A Certificate gives one key one role for a while.
type Certificate struct {
	ActsFor        []string `json:"actsFor,omitempty"` // an actor's principals, who cannot approve it
	Ext            Object   `json:"ext,omitempty"`
	Groups         []string `json:"groups,omitempty"`
	Human          bool     `json:"human,omitzero"`
	Job            Job      `json:"job,omitzero"`
	Key            Key      `json:"key"`
	NotAfter       Time     `json:"notAfter"`
	NotBefore      Time     `json:"notBefore"`
	Operator       string   `json:"operator,omitempty"` // the organization that runs the key
	Owners         []string `json:"owners,omitempty"`   // the scopes that an approver decides for
	Principal      string   `json:"principal"`
	Profile        string   `json:"profile,omitempty"`
	Qualifications []string `json:"qualifications,omitempty"`
	Role           Role     `json:"role"`
	Root           ID       `json:"root"`
}

// Kind implements [Predicate].
func (*Certificate) Kind() Kind            { return KindCertificate }
func (c *Certificate) header() Header      { return Header{Root: c.Root} }
func (c *Certificate) subjects() []subject { return about("key", c.Key.ID()) }

func (c *Certificate) needsVersion2() bool { return c.IsJob() }

func (c *Certificate) validate() error {
	if err := c.Key.validate(); err != nil {
		return err
	}
	if err := oneOf("role", c.Role, Roles...); err != nil && c.Role != RoleLog {
		return err
	}
	if c.Principal == "" {
		return errors.New("it names no principal")
	}
	if err := c.Job.validate(); err != nil {
		return err
	}
	return interval(c.NotBefore, c.NotAfter)
}

// LifeOf returns the most seconds that a role's certificate may last. An
// assessor's is an actor's and the log's is fixed, so that any root can certify them.
func (r *Root) LifeOf(role Role) int64 {
	switch role {
	case RoleAssessor:
		role = RoleActor
	case RoleLog:
		return Seconds(LogLife)
	}
	return r.MaxLife[role]
}
