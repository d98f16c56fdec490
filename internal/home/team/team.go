// Package team sets up a keeper, three services and an agent, each in a home of
// its own and with keys that never leave it.
//
// The keeper makes the root with [Found], and hands each seat an [Invitation].
// A seat makes its keys and signs their public halves with the invitation. The
// authority's [Desk] only carries these applications: the keeper checks each
// one itself, and the root signs them all in one ceremony. After that nothing
// answers an invitation, so a used one is worth nothing.
package team

import (
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/transport/wire"
)

// The seats of a team. Each gets one invitation.
const (
	Authority = "authority"
	Gateway   = "gateway"
	Probe     = "probe"
	Agent     = home.DefaultActor
)

var (
	services = []string{Authority, Gateway, Probe}
	seats    = []string{Authority, Gateway, Probe, Agent}
)

// Life is how long a team has to take up its invitations.
const Life = 72 * time.Hour

// maxMessage bounds every file and message of this package.
const maxMessage = 4 << 20

// A Plan is what every seat knows of its team. It holds no secret.
type Plan struct {
	Root  attest.ID         `json:"root"`
	URLs  map[string]string `json:"urls"` // by service
	Repos []string          `json:"repos"`
	// OwnTLS says that the services bring their own certificates. CA then vouches
	// for them, or the system does if it is empty.
	OwnTLS  bool      `json:"ownTLS,omitzero"`
	CA      []byte    `json:"ca,omitempty"`
	Expires time.Time `json:"expires"`
	// Signers are the public halves of the invitations, and of the key that signs the keeper's answer.
	Signers map[string]ed25519.PublicKey `json:"signers"`
}

// keeper names the keeper among a plan's signers.
const keeper = "keeper"

// hostName is narrow because hosts are written into units and a Compose file.
var hostName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)

func (p *Plan) checkURLs() error {
	var taken []string
	for _, service := range services {
		if err := wire.CheckURL(p.URLs[service]); err != nil {
			return fmt.Errorf("the %s: %w", service, err)
		}
		host, port := p.address(service)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || p.url(service).Path != "" || !hostName.MatchString(host) && net.ParseIP(host) == nil {
			return attest.BadInput.Errorf("the %s's URL looks like https://HOST:PORT, with no path", service)
		}
		at := net.JoinHostPort(strings.ToLower(host), port)
		if slices.Contains(taken, at) {
			return attest.BadInput.Errorf("two services cannot both be at %s: give each its own host or port", at)
		}
		taken = append(taken, at)
	}
	return nil
}

func (p *Plan) url(service string) *url.URL {
	u, _ := url.Parse(p.URLs[service]) // checkURLs has passed
	return u
}

func (p *Plan) address(service string) (host, port string) {
	u := p.url(service)
	return u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

// issues reports whether the keeper gives a seat its TLS certificate.
func (p *Plan) issues(seat string) bool { return !p.OwnTLS && p.url(seat).Scheme == "https" }

// configure sets what every home of the team has in its configuration.
func (p *Plan) configure(c *home.Config) {
	c.Root, c.Authority = p.Root, p.URLs[Authority]
	if len(p.CA) > 0 || slices.ContainsFunc(services, p.issues) {
		c.CA = caFile
	}
}

// terms returns what a seat's keys are certified as. No application has a say in that.
func terms(seat string) []format.Certificate {
	return slices.DeleteFunc(slices.Clone(home.Staff), func(c format.Certificate) bool {
		if slices.Contains(seats, c.Principal) {
			return c.Principal != seat
		}
		return seat != Authority
	})
}

// An Invitation lets its holder apply for one seat, once.
type Invitation struct {
	Version int    `json:"invitation"`
	Seat    string `json:"seat"`
	Secret  []byte `json:"secret"`
	Plan    Plan   `json:"plan"`
}

const invitationVersion = 1

func readInvitation(path string) (*Invitation, error) {
	data, err := textfile.Read(path, maxMessage)
	if err != nil {
		return nil, err
	}
	// A decoder's own words might quote the secret.
	damaged := attest.BadInput.Errorf("%s is not a whole invitation: copy again the .invite file that `countersign team init` wrote", path)
	i := new(Invitation)
	if json.Unmarshal(data, i) != nil {
		return nil, damaged
	}
	if i.Version > invitationVersion {
		return nil, attest.Unsupported.Errorf("%s has version %d: use a newer release", path, i.Version)
	}
	if !slices.Contains(seats, i.Seat) || len(i.Secret) != ed25519.SeedSize || !i.Plan.Signers[i.Seat].Equal(ed25519.NewKeyFromSeed(i.Secret).Public()) {
		return nil, damaged
	}
	return i, i.Plan.checkURLs()
}

// An application holds a seat's public keys, as DER.
type application struct {
	Keys map[string][]byte `json:"keys"` // by principal
	TLS  []byte            `json:"tls,omitempty"`
}

// A welcome tells the seats that the root has signed. It holds PEM.
type welcome struct {
	CA           []byte            `json:"ca,omitempty"`
	Certificates map[string][]byte `json:"certificates,omitempty"` // by service
}

// An answer is the keeper's. Only the authority gets the statements, which hold the policy.
type answer struct {
	Welcome    *message `json:"welcome"`
	Statements *message `json:"statements"`
}

// The kinds of message.
const (
	kindApplication = "application"
	kindWelcome     = "welcome"
	kindStatements  = "statements"
)

// A message is JSON that one of a plan's signers has signed.
type message struct {
	From      string `json:"from"`
	Body      []byte `json:"body"`
	Signature []byte `json:"signature"`
}

func (p *Plan) signed(kind string, m *message) []byte {
	return fmt.Appendf(nil, "countersign team 1\n%s\n%s\n%s\n%s", p.Root, kind, m.From, m.Body)
}

func (p *Plan) seal(kind, from string, secret []byte, body any) (m *message, err error) {
	m = &message{From: from}
	if m.Body, err = json.Marshal(body); err != nil {
		return nil, err
	}
	m.Signature = ed25519.Sign(ed25519.NewKeyFromSeed(secret), p.signed(kind, m))
	return m, nil
}

// open decodes a message, if it is of this kind and from this signer.
func (p *Plan) open(kind, from string, m *message, body any) error {
	key := p.Signers[from]
	if m == nil || m.From != from || len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, p.signed(kind, m), m.Signature) {
		return attest.SignatureInvalid.Errorf("what came as the %s's %s is not signed by them: check that %s is this team's authority", from, kind, p.URLs[Authority])
	}
	return json.Unmarshal(m.Body, body)
}

func save(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return textfile.Replace(path, append(data, '\n'), 0o600)
}

func load(path string, v any) error {
	data, err := textfile.Read(path, maxMessage)
	if err != nil {
		return err
	}
	if json.Unmarshal(data, v) != nil {
		return attest.BadInput.Errorf("%s is damaged", path)
	}
	return nil
}
