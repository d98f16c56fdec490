package doctrine

import (
	"errors"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/countersign/countersign/internal/format/match"
)

// A decimal is a CEL value that compares as a subject scope's min and max do.
// CEL's own double would take 100.000000000000001 for 100.
type decimal string

var decimalType = types.NewObjectType("decimal", traits.ComparerType)

func decimalFunctions() []cel.EnvOption {
	options := []cel.EnvOption{cel.Function("decimal",
		cel.Overload("string_to_decimal", []*cel.Type{cel.StringType}, decimalType, cel.UnaryBinding(newDecimal)),
	)}
	// The standard operators call Compare on any type that is declared for them.
	for _, op := range []string{operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals} {
		options = append(options, cel.Function(op, cel.Overload("decimal"+op, []*cel.Type{decimalType, decimalType}, cel.BoolType)))
	}
	return options
}

func newDecimal(v ref.Val) ref.Val {
	text, _ := v.Value().(string)
	if _, ok := match.CompareDecimals(text, text); !ok {
		return types.NewErr("%.40q is not a decimal", text)
	}
	return decimal(text)
}

func (d decimal) Compare(other ref.Val) ref.Val {
	e, ok := other.(decimal)
	if !ok {
		return types.MaybeNoSuchOverloadErr(other)
	}
	order, _ := match.CompareDecimals(string(d), string(e))
	return types.Int(order)
}

func (d decimal) Equal(other ref.Val) ref.Val { return types.Bool(d.Compare(other) == types.IntZero) }
func (d decimal) Type() ref.Type              { return decimalType }
func (d decimal) Value() any                  { return string(d) }

func (d decimal) ConvertToType(t ref.Type) ref.Val {
	if t == types.TypeType {
		return decimalType
	}
	return types.NewErr("a decimal can only be compared")
}

func (d decimal) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("a decimal can only be compared")
}
