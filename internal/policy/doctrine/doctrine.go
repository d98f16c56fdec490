// Package doctrine evaluates the clauses of a gate, whose conditions are CEL.
//
// A condition sees the members of [Input] under their names in lower case, and
// decimal(text), which gives a number that compares exactly:
//
//	tool == "refund" && decimal(fields.amount) <= decimal("99.99")
package doctrine

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Input is all that a condition can know of a call.
type Input struct {
	Tool, Class, Effect, Actor, Profile, Work, Stage string

	Fields   map[string]string
	Evidence []string // the names of the requirements that are met
}

func (in Input) variables() map[string]any {
	return map[string]any{
		"tool": in.Tool, "class": in.Class, "effect": in.Effect,
		"actor": in.Actor, "profile": in.Profile, "work": in.Work, "stage": in.Stage,
		"fields": in.Fields, "evidence": in.Evidence,
	}
}

// Decide returns the clause that resolves a call, or nil if none holds.
//
// Hard clauses come first. Among them a refusal outranks a hold, and a hold an
// escalation, so that no order of clauses lets a person overturn a constraint.
// Of the others, the first that holds is taken. A clause that cannot be
// evaluated might have held, so it gives an error and no lower clause is tried.
func Decide(clauses []format.Clause, in Input) (*format.Clause, error) {
	variables := in.variables()
	for _, verdict := range []string{format.Refuse, format.Hold, format.Escalate} {
		var failure error
		for _, c := range clauses {
			if !c.Hard || c.Verdict != verdict {
				continue
			}
			ok, err := holds(c, variables)
			if ok {
				return &c, nil
			}
			failure = cmp.Or(failure, err)
		}
		if failure != nil {
			return nil, failure
		}
	}
	for _, c := range clauses {
		if c.Hard && c.Verdict != format.Admit {
			continue
		}
		switch ok, err := holds(c, variables); {
		case err != nil:
			return nil, err
		case ok:
			return &c, nil
		}
	}
	return nil, nil
}

func holds(c format.Clause, variables map[string]any) (bool, error) {
	program, err := cached(c.When)
	if err != nil {
		return false, attest.ActionHeld.Errorf("the doctrine %q is not valid: %v", c.Name, err)
	}
	value, _, err := program.Eval(variables)
	if err != nil {
		return false, attest.ActionHeld.Errorf("the doctrine %q could not be evaluated: %.200q", c.Name, err.Error())
	}
	return value == types.True, nil
}

// Validate reports why expr cannot be a clause's condition.
func Validate(expr string) error {
	_, err := compile(expr)
	return err
}

// programs holds compiled conditions. Only published bindings fill it, so it
// needs no bound.
var programs sync.Map

func cached(expr string) (cel.Program, error) {
	if program, ok := programs.Load(expr); ok {
		return program.(cel.Program), nil
	}
	program, err := compile(expr)
	if err == nil {
		programs.Store(expr, program)
	}
	return program, err
}

func compile(expr string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(expr)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("column %d: %s", first.Location.Column()+1, first.Message)
	}
	if !tree.OutputType().IsExactType(cel.BoolType) {
		return nil, errors.New("it must be true or false, and is of type " + tree.OutputType().String())
	}
	return env.Program(tree, cel.CostLimit(format.MaxDoctrineCost))
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := append(decimalFunctions(),
		cel.Variable("fields", cel.MapType(cel.StringType, cel.StringType)),
		cel.Variable("evidence", cel.ListType(cel.StringType)),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
	)
	for name, value := range (Input{}).variables() {
		if _, ok := value.(string); ok {
			options = append(options, cel.Variable(name, cel.StringType))
		}
	}
	return cel.NewEnv(options...)
})
