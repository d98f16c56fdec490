package targets

import (
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A Kind is what a kind of target means to those who have no driver for it:
// the author of a policy, and an actor. Nothing in it reaches a target.
type Kind struct {
	// Name is the kind as a policy has it.
	Name string
	// Define checks a policy's declaration, and returns the tool as it is where
	// the policy says no more.
	Define func(spec []byte) (format.Tool, error)
	// AlwaysObserved says that a probe can read the target although the
	// declaration has no read.
	AlwaysObserved bool
	// Planned are the fields that the driver's Plan fills in, so that no actor need give them.
	Planned []string
	// Needs returns, as pointers, the arguments without which the declaration
	// cannot be filled in. It may leave out those that the tool's fields require.
	Needs func(format.Tool) []string
	// Outdated are the reasons which say that the target has moved on from what
	// Plan filled in. Such an action cannot run, and a new one might.
	Outdated []attest.Reason
	// PlanOffline is set if planning reads no target, and so needs no gateway.
	PlanOffline func(*Proposal) ([]byte, error)
	// Spellings return, by field, the one spelling of a value that has several.
	Spellings map[string]func(string) (string, error)
	// TakesSecrets says that a declaration may name a credential as ${secret:NAME}.
	TakesSecrets bool
}

// Kinds are those that a program knows.
type Kinds []Kind

// Named returns a kind, or the zero Kind if there is none by that name.
func (ks Kinds) Named(name string) Kind {
	for _, k := range ks {
		if k.Name == name {
			return k
		}
	}
	return Kind{}
}

// Define is [Kind.Define], and also refuses a declaration that holds a credential.
func (ks Kinds) Define(name string, spec format.Object) (format.Tool, error) {
	k := ks.Named(name)
	if k.Define == nil {
		return format.Tool{}, attest.BadInput.Errorf("there is no kind of target %q: use one of %s", name, ks.declarable())
	}
	tool, err := k.Define(spec)
	if err != nil {
		return format.Tool{}, err
	}
	if err := k.checkNoCredential(spec); err != nil {
		return format.Tool{}, err
	}
	tool.Target = format.Target{Kind: name, Spec: spec}
	return tool, nil
}

// declarable lists the kinds that a policy's own tools may have.
func (ks Kinds) declarable() string {
	var names []string
	for _, k := range ks {
		if k.Name != format.AdvanceTool {
			names = append(names, k.Name)
		}
	}
	return strings.Join(names, ", ")
}

// Observable reports whether a probe can read a target.
func (ks Kinds) Observable(t format.Target) bool {
	if ks.Named(t.Kind).AlwaysObserved {
		return true
	}
	var parts struct {
		Read format.Object `json:"read"`
	}
	return json.Unmarshal(t.Spec, &parts) == nil && parts.Read != nil
}

// Fixed returns the Define of a kind whose declaration has no keys.
func Fixed(tool func() format.Tool) func([]byte) (format.Tool, error) {
	return func(spec []byte) (format.Tool, error) {
		return tool(), Decode("the target", spec, &struct{}{})
	}
}

// A Section is one kind's list under targets in config.yaml.
type Section interface {
	// Kind does not depend on what is listed.
	Kind() Kind
	// Open returns a driver that reaches what is listed and nothing else. It
	// touches neither disk nor network.
	Open(Folders) (Driver, error)
}

// Folders are the places on this machine that a driver uses, as absolute paths.
type Folders struct {
	Home      string   // where relative names in the configuration are
	Cache     string   // for private copies; any number of processes may share it
	Work      string   // where programs run; if empty, in a folder with nothing in it
	Artifacts []string // the only ones from which artifacts are read
}
