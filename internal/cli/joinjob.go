package cli

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/oidc"
	"github.com/countersign/countersign/internal/policy/platform"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/spf13/cobra"
)

// jobKey names the key in a job's home, whichever principal it becomes.
const jobKey = "job"

type jobOptions struct {
	home.Job
	oidc  bool
	token targets.Secret
}

func jobFlags(c *cobra.Command, o *jobOptions) {
	f := c.Flags()
	f.BoolVar(&o.oidc, "oidc", false, "be certified at once as an actor, on this job's token; on GitHub Actions it finds that by itself")
	f.StringVar(&o.token.File, "token-file", "", "with --oidc, the `file` that holds the token")
	f.StringVar(&o.token.Env, "token-env", "", "with --oidc, the `variable` that holds the token")
	f.StringVar(&o.Audience, "audience", "", "with --oidc on GitHub Actions, the rule's `audience` (default \""+platform.DefaultAudience+"\")")
	durationFlag(c, &o.Life, "for", "with --oidc, end the certificate sooner than its rule does")
	c.MarkFlagsMutuallyExclusive("token-file", "token-env", "audience")
	for _, other := range []string{"key", "encrypt", "wait"} {
		c.MarkFlagsMutuallyExclusive("oidc", other)
	}
}

func (o jobOptions) given() bool {
	return o.oidc || !o.token.IsZero() || o.Audience != "" || o.Life != 0
}

func (a *app) joinAsJob(o joinOptions) (err error) {
	if !o.job.oidc {
		return attest.BadInput.Errorf("--token-file, --token-env, --audience and --for go with --oidc")
	}
	if o.role != "" && o.role != format.RoleActor {
		return attest.BadInput.Errorf("a job can only be an actor: leave out --role")
	}
	if o.job.Token, err = oidc.Find(o.job.token); err != nil {
		return err
	}
	if h, err := a.homeAsItIs(); err == nil && (h.Named(jobKey) == nil || h.Config.Key != "") {
		return attest.BadInput.Errorf("%s is not a job's home, and a job needs one of its own: set COUNTERSIGN_HOME to a new folder", h.Dir)
	}
	o.job.Principal, o.Name, o.Passphrase = o.Name, jobKey, func() ([]byte, error) { return nil, nil }
	h, public, err := home.Join(a.ctx, a.homePath(), o.Joining, a.homeEnv())
	if err != nil {
		return err
	}
	a.opened = h
	cert, err := h.Trade(a.ctx, public, o.job.Job)
	if err != nil {
		return err
	}
	a.Say("Joined as %s, with the role %s, until %s.", visible.Line(cert.Principal), cert.Role, cert.NotAfter)
	return a.Result(struct {
		Home      string            `json:"home"`
		Key       attest.ID         `json:"key"`
		Certified bool              `json:"certified"`
		Principal string            `json:"principal"`
		NotAfter  format.Time       `json:"notAfter"`
		Claims    map[string]string `json:"claims"`
	}{h.Dir, public.ID(), true, cert.Principal, cert.NotAfter, cert.Job.Claims}, "")
}
