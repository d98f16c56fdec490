package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/team"
	"github.com/spf13/cobra"
)

func (a *app) teamCommand() *cobra.Command {
	return group("team", "Set up a root, three services and an agent, each with keys of its own", a.teamInitCommand(), a.teamResumeCommand(), a.teamJoinCommand())
}

type teamOptions struct {
	initOptions
	authority, gateway, probe string
	out, ca                   string
	ownTLS, yes               bool
}

func (a *app) teamInitCommand() *cobra.Command {
	var o teamOptions
	c := shell.Command("init", "Make the root and the policy, invite each role, and certify the keys that they present",
		"countersign team init --repo https://git.example.com/team/app.git --approver alice=alice.pub \\\n"+
			"  --authority https://authority.example.com:7420 --gateway https://gateway.example.com:7421 --probe https://probe.example.com:7422",
		0, 0, func([]string) error { return a.teamInit(o) })
	c.Long = c.Short + ".\n\nRun it on the machine that keeps the root, which is not a server. It waits until each role has started\n" +
		"with its invitation, and shows what the root will sign. It listens on no port."
	f := c.Flags()
	f.StringArrayVar(&o.approvers, "approver", nil, "an approver and their public key, as `NAME=PUBKEY`")
	f.IntVar(&o.Threshold, "threshold", 1, "how many approvers must sign a merge")
	f.StringArrayVar(&o.repos, "repo", nil, "a repository in which to admit merges, as a path or `URL`")
	f.BoolVar(&o.Queue, "queue", false, "merge through a queue, so that an approval outlasts other merges")
	f.StringVar(&o.authority, "authority", "http://127.0.0.1:7420", "the `URL` at which everyone will reach the authority")
	f.StringVar(&o.gateway, "gateway", "http://127.0.0.1:7421", "the `URL` at which agents will reach the gateway")
	f.StringVar(&o.probe, "probe", "http://127.0.0.1:7422", "the `URL` at which the gateway will reach the probe")
	f.BoolVar(&o.ownTLS, "own-tls", false, "issue no TLS certificates, because the services have their own or a proxy")
	f.StringVar(&o.ca, "ca", "", "as --own-tls, with this PEM `file` to vouch for them in place of the system's authorities")
	f.StringVar(&o.out, "out", "team", "the new `folder` for the invitations, the units and the approvers' homes")
	f.BoolVarP(&o.yes, "yes", "y", false, "sign without being asked")
	return c
}

func (a *app) teamInit(o teamOptions) (err error) {
	if err := o.read(a); err != nil {
		return err
	}
	plan := team.Plan{OwnTLS: o.ownTLS || o.ca != "", URLs: map[string]string{
		team.Authority: strings.TrimRight(o.authority, "/"), team.Gateway: strings.TrimRight(o.gateway, "/"), team.Probe: strings.TrimRight(o.probe, "/"),
	}}
	if o.ca != "" {
		if plan.CA, err = team.ReadCA(o.ca); err != nil {
			return err
		}
	}
	if err := team.Check(o.Founding, plan); err != nil {
		return err
	}
	if a.Passphrase == "" && a.terminal() != nil {
		a.Say("Choose a passphrase for the root's key. Nothing recovers a lost one.")
	}
	if o.Passphrase, err = a.newPassphrase(true); err != nil {
		return err
	}
	o.Scheme = format.SchemeEd25519
	k, err := team.Found(a.homePath(), o.out, o.Founding, plan, a.homeEnv())
	if err != nil {
		return err
	}
	a.opened = k.Home
	a.Say("Made the root and the policy in %s. Give each role its invitation from %s, which is secret until it is used, and have them run:", k.Home.Dir, k.Out)
	for _, service := range []string{team.Authority, team.Gateway, team.Probe} {
		a.Say("  countersign --home %s serve %[1]s --invitation %[1]s.invite", service)
	}
	a.Say("  countersign --home agent team join agent.invite")
	if slices.ContainsFunc(o.Repos, func(repo string) bool { return !filepath.IsAbs(repo) }) {
		a.Say("The gateway and the probe each add --credential FILE, with a token or an SSH key. Only the gateway's may write.")
	}
	if why := k.Plan.NoCompose(); why != "" {
		a.Say("The folder also has systemd units. It has no Compose file, since %s.", why)
	} else {
		a.Say("The folder also has systemd units and a Compose file that run these.")
	}
	return a.finishTeam(k, o.yes)
}

func (a *app) teamResumeCommand() *cobra.Command {
	var yes bool
	c := shell.Command("resume", "Carry on where team init was stopped", "countersign team resume", 0, 0, func([]string) error {
		h, err := a.homeAsItIs()
		if err != nil {
			return err
		}
		k, err := team.Resume(h)
		if err != nil {
			return err
		}
		return a.finishTeam(k, yes)
	})
	c.Flags().BoolVarP(&yes, "yes", "y", false, "sign without being asked")
	return c
}

func (a *app) finishTeam(k *team.Keeper, yes bool) error {
	confirm := func(set *attest.Set) error {
		a.Say("%s", describeStatements(slices.Collect(set.All()), true))
		if yes {
			return nil
		}
		if err := a.confirm("Each role has printed its keys. If these are the same, sign all of this as the root?"); err != nil {
			return fmt.Errorf("%w; `countersign team resume` asks again", err)
		}
		return nil
	}
	if err := k.Finish(a.ctx, confirm, a.tell); err != nil {
		return err
	}
	approvers := filepath.Join(k.Out, team.ApproversDir)
	a.Say("The team is up, and its invitations are spent. Give each approver their home from %s, which holds no secret.", approvers)
	a.Say("Run `countersign key renew` here within %d days. Give the root's fingerprint to whoever will check your evidence.", ceremony.Ahead/(24*time.Hour))
	return a.Result(map[string]any{"root": k.Plan.Root, "home": k.Home.Dir, "approvers": approvers}, string(k.Plan.Root))
}

func (a *app) teamJoinCommand() *cobra.Command {
	return shell.Command("join INVITATION", "Make the agent's home and key, and wait until the keeper has certified it",
		"countersign team join agent.invite", 1, 1, func(args []string) error {
			if _, err := os.Stat(args[0]); err != nil {
				return err
			}
			if err := team.Join(a.ctx, a.homePath(), team.Joining{Seat: team.Agent, Invitation: args[0], Say: a.tell}, a.homeEnv()); err != nil {
				return err
			}
			h, err := a.homeAsItIs()
			if err != nil {
				return err
			}
			a.Say("Joined as %s.", team.Agent)
			return a.Result(map[string]any{"root": h.Config.Root, "home": h.Dir}, "")
		})
}
