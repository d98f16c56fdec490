package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/english"
)

func (a *app) keyCommand() *cobra.Command {
	return group("key", "Make, certify, protect, renew and list keys", a.keyNewCommand(), a.keyCertifyCommand(), a.keyProtectCommand(), a.keyRenewCommand(), a.keyListCommand())
}

func schemeFlag(c *cobra.Command, to *string) {
	c.Flags().StringVar(to, "scheme", format.SchemeEd25519, "the `kind` of key to generate: ed25519 or ecdsa-p256")
}

var roleNames = map[string]format.Role{
	"actor": format.RoleActor, "approver": format.RoleApprover, "issuer": format.RoleIssuer, "attestor": format.RoleAttestor,
	"gateway": format.RoleGateway, "probe": format.RoleProbe, "revocation": format.RoleRevocation, "assessor": format.RoleAssessor,
}

func parseRole(text string) (format.Role, error) {
	if role := cmp.Or(roleNames[text], format.Role(text)); slices.Contains(format.Roles, role) {
		return role, nil
	}
	return "", attest.BadInput.Errorf("want actor, approver, assessor, issuer, attestor, gateway, probe or revocation")
}

// certifyOptions are what a certificate says. What is not given is as the
// principal's last certificate had it.
type certifyOptions struct {
	given       format.Certificate
	automated   bool
	replace     bool
	from, until time.Time
	life        time.Duration
	drafts      *string
	flags       *pflag.FlagSet
}

func certifyFlags(c *cobra.Command) *certifyOptions {
	f := c.Flags()
	o := &certifyOptions{flags: f, drafts: draftsFlag(c)}
	f.Var(shell.Parsed(&o.given.Role, "role", parseRole), "role", "actor, approver, issuer, attestor, gateway, probe or revocation")
	f.StringVar(&o.given.Operator, "operator", "", "the `organization` that runs the key")
	f.StringSliceVar(&o.given.Groups, "group", nil, "an approver's `groups`")
	f.StringSliceVar(&o.given.Owners, "owner", nil, "the `scopes` that an approver decides for, or * (default \"default\")")
	f.BoolVar(&o.automated, "automated", false, "the approver is not a person")
	f.StringVar(&o.given.Profile, "profile", "", "an actor's `profile` (default \"default\")")
	f.StringSliceVar(&o.given.ActsFor, "acts-for", nil, "the `names` for whom an actor acts, who cannot approve it")
	f.StringSliceVar(&o.given.Qualifications, "qualification", nil, "an actor's `qualifications`")
	f.BoolVar(&o.replace, "replace", false, "revoke the other keys that the name has for this role; their earlier evidence stays valid")
	shell.TimeFlag(c, &o.from, "from", "when the certificate starts (default now)")
	shell.TimeFlag(c, &o.until, "until", "date further certificates ahead, to cover up to this time")
	c.MarkFlagsMutuallyExclusive("replace", "from")
	durationFlag(c, &o.life, "for", "how long each certificate lasts (default 30d for an approver, else 7d)")
	return o
}

// certificate returns what to certify of a principal, but for the key.
func (o *certifyOptions) certificate(c *ceremony.Ceremony, principal string) (format.Certificate, error) {
	cert := format.Certificate{Principal: principal, Role: o.given.Role}
	switch cert.Role {
	case format.RoleApprover:
		cert.Human, cert.Owners = true, []string{format.Default}
	case format.RoleActor:
		cert.Profile = format.Default
	}
	for e := range c.Statements.All() {
		if last, ok := format.PredicateOf(e).(*format.Certificate); ok && !last.IsJob() && last.Principal == principal && cmp.Or(o.given.Role, last.Role) == last.Role {
			cert = *last
		}
	}
	if cert.Role == "" {
		return cert, attest.BadInput.Errorf("%s has no certificate yet, so give a --role", principal)
	}
	for _, f := range []struct {
		name string
		role format.Role
		set  func()
	}{
		{"operator", cert.Role, func() { cert.Operator = o.given.Operator }},
		{"group", format.RoleApprover, func() { cert.Groups = o.given.Groups }},
		{"owner", format.RoleApprover, func() { cert.Owners = o.given.Owners }},
		{"automated", format.RoleApprover, func() { cert.Human = !o.automated }},
		{"profile", format.RoleActor, func() { cert.Profile = o.given.Profile }},
		{"acts-for", format.RoleActor, func() { cert.ActsFor = o.given.ActsFor }},
		{"qualification", format.RoleActor, func() { cert.Qualifications = o.given.Qualifications }},
	} {
		if !o.flags.Changed(f.name) {
			continue
		}
		if f.role != cert.Role {
			return cert, attest.BadInput.Errorf("--%s is for the role %s, and %s has %s", f.name, f.role, principal, cert.Role)
		}
		f.set()
	}
	return cert, home.CheckName(principal)
}

// certify has the root certify the key that pick returns, once all else is in order.
func (a *app) certify(principal string, o *certifyOptions, pick func(*home.Home, *ceremony.Ceremony, *format.Certificate) (format.Key, error)) error {
	return a.ceremony(*o.drafts, func(h *home.Home, c *ceremony.Ceremony) error {
		if err := c.CheckClock(); err != nil {
			return err
		}
		cert, err := o.certificate(c, principal)
		if err != nil {
			return err
		}
		if cert.Key, err = pick(h, c, &cert); err != nil {
			return err
		}
		if o.replace {
			if err := c.Replace(cert); err != nil {
				return err
			}
		}
		if !o.from.IsZero() {
			return c.Cover(cert, o.from, o.until, o.life)
		}
		if err := c.Certify(cert, o.until, o.life); err != nil {
			return err
		}
		return a.sayEnded(h, c)
	})
}

// sayEnded names the approvals that a ceremony's revocations end, before the root signs.
func (a *app) sayEnded(h *home.Home, c *ceremony.Ceremony) error {
	authority, err := h.Authority(a.ctx, nil)
	if err != nil {
		return err
	}
	for _, e := range c.Drafts() {
		change, ok := format.PredicateOf(e).(*format.Change)
		if !ok {
			continue
		}
		impact, err := authority.Impact(a.ctx, &api.Revocation{Target: change.Target})
		if err != nil {
			return err
		}
		if text := describeEnds(impact); text != "" {
			a.Say("%s", strings.TrimSuffix(text, "\n"))
		}
	}
	return nil
}

func (a *app) keyNewCommand() *cobra.Command {
	var o *certifyOptions
	var scheme, principal, file, reference string
	var encrypt func(bool) bool
	c := shell.Command("new NAME", "Generate a key, and with --role certify it",
		"countersign key new carol --role approver --group security --encrypt\ncountersign key new root-1 --file /media/token/root-1.key",
		1, 1, func(args []string) error {
			generate := func(h *home.Home, byDefault bool) (public format.Key, err error) {
				if reference != "" {
					key, err := a.pin(h, args[0], reference)
					if err != nil {
						return public, err
					}
					file = key.Path
					return key.Public, nil
				}
				passphrase, err := a.newPassphrase(encrypt(byDefault))
				if err != nil {
					return public, err
				}
				if file != "" {
					_, public, err = home.WriteKey(file, scheme, passphrase)
				} else if key, failure := h.Generate(args[0], scheme, passphrase); failure != nil {
					err = failure
				} else {
					file, public = key.Path, key.Public
				}
				if err == nil {
					a.Say("Wrote %s, and its public half to %s.", file, home.PublicPath(file))
				}
				return public, err
			}
			if o.given.Role != "" || principal != "" {
				return a.certify(cmp.Or(principal, args[0]), o, func(h *home.Home, c *ceremony.Ceremony, cert *format.Certificate) (format.Key, error) {
					return generate(h, ceremony.Decides(cert) && file == "" && (a.terminal() != nil || h.RootLocked(c.Root)))
				})
			}
			var h *home.Home
			var err error
			if file == "" {
				if h, err = a.homeAsItIs(); err != nil {
					return fmt.Errorf("%w, or name a --file", err)
				}
			}
			public, err := generate(h, false)
			if err != nil {
				return err
			}
			return a.Result(map[string]any{"key": public.ID(), "file": file, "public": home.PublicPath(file)}, string(public.ID()))
		})
	o = certifyFlags(c)
	schemeFlag(c, &scheme)
	c.Flags().StringVar(&principal, "principal", "", "certify it under this `name`, as someone's second key")
	c.Flags().StringVar(&file, "file", "", "write the key to this `file`, outside any home")
	encrypt = encryptFlag(c, "ask for a passphrase, or read $"+home.PassphraseVariable+" (default true for an approver at a terminal or in a protected home)")
	c.Flags().StringVar(&reference, "kms", "", "generate none, and use the key that this `reference` names in a KMS")
	for _, other := range []string{"file", "encrypt", "scheme"} {
		c.MarkFlagsMutuallyExclusive("kms", other)
	}
	return c
}

func (a *app) keyCertifyCommand() *cobra.Command {
	var o *certifyOptions
	var public string
	c := shell.Command("certify NAME", "Have the root give a key a role, or change what its certificate says",
		"countersign key certify dana --role approver --key dana_ed25519.pub\ncountersign key certify agent --acts-for alice",
		1, 1, func(args []string) error {
			return a.certify(args[0], o, func(h *home.Home, _ *ceremony.Ceremony, cert *format.Certificate) (format.Key, error) {
				last := cert.Key
				switch local := h.Named(args[0]); {
				case public != "":
					given, _, err := a.readPublicKeys(public)
					if err != nil {
						return last, err
					}
					return given[0], nil
				case last.Public != nil:
					return last, nil
				case local != nil:
					return local.Public, nil
				}
				return last, attest.BadInput.Errorf("%s has no key yet: give its public half with --key, or use `countersign key new`", args[0])
			})
		})
	o = certifyFlags(c)
	c.Flags().StringVar(&public, "key", "", "the public key `file`, PEM or OpenSSH, or a KMS reference")
	return c
}

func (a *app) keyRenewCommand() *cobra.Command {
	var until time.Time
	var life time.Duration
	var drafts *string
	c := shell.Command("renew [NAME…]", "Certify keys again, by default all that are not revoked",
		"countersign key renew --until 2027-04-01 -o quarter.jsonl", 0, -1, func(names []string) error {
			return a.ceremony(*drafts, func(_ *home.Home, c *ceremony.Ceremony) error {
				all := c.Held()
				for _, name := range names {
					if !slices.ContainsFunc(all, func(held *signed.Certificate) bool { return held.Principal == name }) {
						return attest.NotFound.Errorf("%s has no key, or only revoked ones: see `countersign key list`", name)
					}
				}
				for _, held := range all {
					if len(names) > 0 && !slices.Contains(names, held.Principal) {
						continue
					}
					until, life := until, life
					if until.IsZero() && life == 0 && !ceremony.Lapses(held) {
						until, life = c.Term(held.Role)
					}
					if err := c.Renew(held, until, life); err != nil {
						return err
					}
				}
				return nil
			})
		})
	drafts = draftsFlag(c)
	shell.TimeFlag(c, &until, "until", "date certificates ahead, to cover up to this time")
	durationFlag(c, &life, "for", "how long each certificate lasts")
	return c
}

// A keyView is one certified key, as JSON output has it.
type keyView struct {
	Principal   string      `json:"principal"`
	Role        format.Role `json:"role"`
	Key         attest.ID   `json:"key"`
	Scheme      string      `json:"scheme"`
	Certificate attest.ID   `json:"certificate"`
	Status      string      `json:"status"`   // current, revoked, expired or future
	NotAfter    format.Time `json:"notAfter"` // when it is next without a certificate
	Local       bool        `json:"local"`
	KMS         bool        `json:"kms,omitzero"` // the home has only a reference
	Terms       string      `json:"terms,omitempty"`
}

func keyViews(h *home.Home, c *ceremony.Ceremony) (views []keyView) {
	held := map[attest.ID]*signed.Certificate{}
	for _, cert := range c.Held() {
		held[cert.Key.ID()] = cert
	}
	for _, key := range c.Keys() {
		if c.OfJob(key) != nil && h.WithID(key) == nil {
			continue
		}
		all := c.Certificates(c.Roots, key)
		if len(all) == 0 {
			continue
		}
		last := cmp.Or(held[key], all[len(all)-1])
		cert, err := c.Current(c.Roots, c.State, key, c.State.Time)
		status, until := "expired", last.NotAfter
		switch {
		case err == nil:
			status, until = "current", c.Until(key)
		case held[key] != nil && last.NotAfter > c.State.Time:
			status = "future"
		case attest.ReasonOf(err) == attest.Revoked:
			status = "revoked"
		}
		cert = cmp.Or(cert, last)
		local := h.WithID(key)
		views = append(views, keyView{cert.Principal, cert.Role, key, cert.Key.Scheme, cert.ID(), status, until, local != nil, local != nil && local.KMS != nil, describeTerms(cert.Certificate)})
	}
	return views
}

func (a *app) keyListCommand() *cobra.Command {
	return shell.Command("list", "List the certified keys", "countersign key list", 0, 0, func([]string) error {
		h, err := a.home()
		if err != nil {
			return err
		}
		c, err := h.Ceremony(a.ctx)
		if err != nil {
			return err
		}
		views := keyViews(h, c)
		rows := [][]string{{"NAME", "ROLE", "KEY", "STATUS", "UNTIL", "HELD", "TERMS"}}
		for _, v := range views {
			held := map[bool]string{true: "here", false: "elsewhere"}[v.Local]
			if v.KMS {
				held = "in a KMS"
			}
			until := v.NotAfter.String()
			if v.Status == "revoked" {
				until = "-"
			}
			rows = append(rows, []string{v.Principal, string(v.Role), v.Key.Short(), v.Status, until, held, v.Terms})
		}
		a.Say("Root %s, version %d: %d of %d keys.", c.Fingerprint(), c.Root.Version, c.Root.Threshold, len(c.Root.Keys))
		if n := len(c.Running()); n > 0 {
			a.Say("Certified on a token just now: %s. A job's key is listed only in its own home.", english.Count(n, "job"))
		}
		return a.Result(views, table(rows))
	})
}

// describeTerms words all that a certificate says besides its key, role and life.
func describeTerms(c *format.Certificate) string {
	var terms []string
	add := func(label string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			terms = append(terms, label+" "+text)
		}
	}
	if c.Role == format.RoleApprover && !c.Human {
		terms = append(terms, "automated")
	}
	add("decides for", c.Owners...)
	add("in groups", c.Groups...)
	add("profile", c.Profile)
	add("acts for", c.ActsFor...)
	add("qualified as", c.Qualifications...)
	add("run by", c.Operator)
	if c.IsJob() {
		terms = append(terms, "for one job")
	}
	if custody := format.CustodyOf(c.Ext); custody != format.CustodyUnknown && (c.Role == format.RoleActor || ceremony.Decides(c)) {
		add("custody", string(custody))
	}
	return strings.Join(terms, "; ")
}
