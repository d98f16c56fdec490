package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/grant"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/revocation"
)

// The types of what one step prints and the next reads.
const (
	issuedType  = "urn:countersign:issued:v1"
	claimedType = "urn:countersign:claimed:v1"
)

type issued struct {
	Type    string `json:"type"`
	Gateway string `json:"gateway"`
	gateway.Granted
}

// A permitted is what a gateway needs for its write.
type permitted struct {
	Action    attest.ID         `json:"action"`
	Tool      string            `json:"tool"`
	Fields    map[string]string `json:"fields"`
	Arguments jsontext.Value    `json:"arguments"`
	NotAfter  time.Time         `json:"notAfter"`
}

type claimed struct {
	Type    string `json:"type"`
	Gateway string `json:"gateway"`
	permitted
	EffectKey string `json:"effectKey,omitempty"`
	Counted   bool   `json:"counted"`
}

func (a *app) grantCommand() *cobra.Command {
	return group("grant", "Take the steps of run one by one, for a gateway of your own; they print JSON",
		a.grantIssueCommand(), a.grantVerifyCommand(), a.grantClaimCommand(), a.grantSealCommand())
}

// step is [command] for one that takes one argument and always answers in JSON.
func (a *app) step(use, short, example string, run func(arg string) error) *cobra.Command {
	return shell.Command(use, short, example, 1, 1, func(args []string) error {
		a.JSON = true
		return run(args[0])
	})
}

// readStep reads what an earlier step printed, if that step succeeded.
func (a *app) readStep(path, want, from string, v any) error {
	data, err := a.Read(path, format.MaxPacket)
	if err != nil {
		return err
	}
	var stated struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(data, &stated) != nil || stated.Type != want || json.Unmarshal(data, v) != nil {
		return attest.BadInput.Errorf("%s is not what `countersign grant %s` of this release prints when it succeeds", path, from)
	}
	return nil
}

func (a *app) localGateway(principal string) (*home.LocalGateway, error) {
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	return h.LocalGateway(a.ctx, principal)
}

func (a *app) grantIssueCommand() *cobra.Command {
	return a.step("issue ID", "Get a grant for an approved action, with its raw arguments; it spends nothing",
		"countersign grant issue 3f2a9c > grant.json", func(text string) error {
			s, id, err := a.action(nil, text)
			if err != nil {
				return err
			}
			review, err := s.Review(a.ctx, id)
			if err != nil {
				return err
			}
			principal := review.Tool().Gateway
			g, err := a.localGateway(principal)
			if err != nil {
				return review.Status.ObstacleOr(err)
			}
			granted, err := g.Authority.Grant(a.ctx, id)
			if err != nil {
				return err
			}
			return a.Result(issued{issuedType, principal, *granted}, "")
		})
}

func (a *app) grantVerifyCommand() *cobra.Command {
	var root attest.ID
	var journal, principal string
	c := a.step("verify FILE", "Check a grant and say what it is for; it spends nothing, and permits no write",
		"countersign grant verify grant.json\ncountersign grant verify grant.json --root sha256:… --journal journal.jsonl --as gateway", func(path string) error {
			var in issued
			if err := a.readStep(path, issuedType, "issue", &in); err != nil {
				return err
			}
			j, audience, err := a.grantJournal(root, journal, cmp.Or(principal, in.Gateway))
			if err != nil {
				return err
			}
			g, err := grant.Check(j, cmp.Or(in.Statements, new(attest.Set)), audience, a.Now())
			if err != nil {
				return err
			}
			if err := g.CheckArguments(in.Arguments, in.Salt, in.Examples...); err != nil {
				return err
			}
			return a.Result(struct {
				permitted
				Grant    attest.ID `json:"grant"`
				Actor    string    `json:"actor"`
				Enforced bool      `json:"enforced"`
			}{permitted{g.Action(), g.Tool(), g.Fields(), in.Arguments, g.NotAfter()}, g.ID(), g.Actor(), g.Enforced()}, "")
		})
	c.Flags().Var(shell.Parsed(&root, "fingerprint", shell.ParseFullID), "root", "check offline, with no home, against this root")
	c.Flags().StringVar(&journal, "journal", "", "with --root, a `file` from journal export")
	c.Flags().StringVar(&principal, "as", "", "with --root, the `name` of the gateway that the grant must be for")
	c.MarkFlagsRequiredTogether("root", "journal", "as")
	return c
}

// grantJournal returns the journal in a file or, with no root, the authority's.
// The gateway's name is then one whose key the home holds.
func (a *app) grantJournal(root attest.ID, path, principal string) (*revocation.Journal, string, error) {
	if root != "" {
		set, err := a.ReadSet(path)
		if err != nil {
			return nil, "", err
		}
		j, err := revocation.Open(root, set)
		return j, principal, err
	}
	s, err := a.session(&home.Who{Role: format.RoleGateway, Principal: principal})
	if err != nil {
		return nil, "", err
	}
	view, err := s.Directory.Sync(a.ctx)
	if err != nil {
		return nil, "", err
	}
	return view.Journal, s.Key.Principal, nil
}

func (a *app) grantClaimCommand() *cobra.Command {
	return a.step("claim FILE", "Check a grant and spend its action; only on exit 0 may you write, once and at once",
		"countersign grant claim grant.json > claim.json", func(path string) error {
			var in issued
			if err := a.readStep(path, issuedType, "issue", &in); err != nil {
				return err
			}
			g, err := a.localGateway(in.Gateway)
			if err != nil {
				return err
			}
			t, err := g.Check(a.ctx, &in.Granted)
			if err != nil {
				return err
			}
			if err := g.Claim(a.ctx, t); err != nil {
				return err
			}
			call := t.Call()
			return a.Result(claimed{claimedType, in.Gateway, permitted{t.Action(), call.Tool, call.Fields, call.Arguments, t.NotAfter()}, call.EffectKey, t.Counted()}, "")
		})
}

var dispatches = []string{format.Acknowledged, format.Rejected, format.NotSent, format.DispatchUnknown}

// Seal takes what claim printed, and not an id, so that a run which lost the
// claim to another cannot report that other's write as not sent.
func (a *app) grantSealCommand() *cobra.Command {
	var dispatch, reason, output string
	c := a.step("seal FILE", "Say what came of the write, have the probe look, and enter the account in the log",
		"countersign grant seal claim.json --dispatch ACKNOWLEDGED -o refund.intoto.jsonl", func(path string) error {
			if dispatch = strings.ToUpper(dispatch); !slices.Contains(dispatches, dispatch) || reason != "" && !format.IsName(reason) {
				return attest.BadInput.Errorf("--dispatch is one of %s, and --reason a short code", strings.Join(dispatches, ", "))
			}
			var in claimed
			if err := a.readStep(path, claimedType, "claim", &in); err != nil {
				return err
			}
			if err := a.Writable(output); err != nil {
				return err
			}
			return a.seal(&in, gateway.Result{Dispatch: gateway.Dispatch(dispatch), Reason: attest.Reason(reason)}, output)
		})
	c.Flags().StringVar(&dispatch, "dispatch", "", "the `record`: "+strings.Join(dispatches, ", "))
	c.Flags().StringVar(&reason, "reason", "", "a `code` for why the write failed; it enters the evidence")
	c.Flags().StringVarP(&output, "output", "o", "", "write the packet to this `file`")
	return c
}

func (a *app) seal(in *claimed, result gateway.Result, output string) error {
	if in.Counted {
		a.Say("This call is only counted, so there is nothing to seal and no packet.")
		return a.Result(map[string]any{"action": in.Action, "counted": true}, "")
	}
	g, err := a.localGateway(in.Gateway)
	if err != nil {
		return err
	}
	report, err := g.Seal(a.ctx, in.Action, result)
	if err != nil {
		return err
	}
	c, err := a.client(nil, "")
	if err == nil && output != "" {
		err = a.savePacket(c, string(in.Action), output)
	}
	if output != "-" {
		if unprinted := a.Result(report, ""); err == nil {
			err = unprinted
		}
	}
	if failure := report.Err(); failure != nil {
		return failure
	}
	return err
}
