package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/text/visible"
)

// The codes of findings, beside GPP's C-1 to C-9. [descriptions] explains each.
const (
	codeSyntax     = "syntax"
	codeUnknownKey = "unknown-key"
	codeValue      = "bad-value"
	codeDuplicate  = "duplicate"
	codeReference  = "unknown-name"
	codeFile       = "missing-file"
	codeTool       = "bad-tool"
	codeGate       = "bad-gate"
	codeDoctrine   = "bad-doctrine"
	codeSubject    = "bad-subject"
	codeOverlap    = "overlap"
	codeWorkload   = "bad-workload"
)

var descriptions = map[string]string{
	codeSyntax:     "A file is not YAML, or is over a limit",
	codeUnknownKey: "A key is not part of the language",
	codeValue:      "A value is missing or has the wrong form",
	codeDuplicate:  "A key or an id is used twice",
	codeReference:  "A name refers to nothing",
	codeFile:       "A file that the policy names cannot be used",
	codeTool:       "A tool's class, target, fields or expectation cannot work",
	codeGate:       "A gate cannot work as it is written",
	codeDoctrine:   "A clause of doctrine is not valid, or would be ignored",
	codeSubject:    "A subject scope or a requirement can never be met",
	codeOverlap:    "Two bindings reach the same call, and one is stricter",
	codeWorkload:   "Another repository or a fork could meet a rule for jobs, or it cannot work",

	"C-1": "A stage's capabilities and its bindings disagree",
	"C-2": "A capability token resolves to no tool",
	"C-3": "A binding has no owning scope, or several",
	"C-4": "A scope or an accountable principal cannot own a consequence",
	"C-5": "Untrusted input, sensitive access and state change combine without a human gate",
	"C-6": "A live server offers a tool that no binding admits",
	"C-7": "A shadow, off or prompt-enforced control is presented as enforced",
	"C-8": "Two paths make one stage transition under different gates",
	"C-9": "A tool with side effects can be reached around the gateway by a path that is not listed",

	"R-1":  "A profile allows a tool that is not registered, or does not list it back",
	"R-2":  "Something is both allowed and forbidden",
	"R-3":  "A read-only profile allows a tool that can write",
	"R-4":  "A high or critical tool has no approval condition",
	"R-5":  "A github, network or mcp tool has no scopes",
	"R-6":  "An mcp tool has no approved onboarding record",
	"R-7":  "An onboarding record allows more than the registry",
	"R-8":  "An onboarding record's approvals, evidence or controls fall short",
	"R-9":  "A required profile or protected action is missing",
	"R-10": "A binding can admit with no person what requires approval",
	"R-11": "A binding admits a call without the evidence that is required",
}

// A Level says whether a finding stops the policy from being published.
type Level string

// The levels of a finding. Only the first stops anything.
const (
	Failed Level = "failed"
	Note   Level = "note"
	NotRun Level = "not-run"
)

// A Position is a line of a policy. It is zero for the policy as a whole.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitzero"`
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// A Finding is one thing that a check has to say.
type Finding struct {
	Code  string `json:"code"`
	Level Level  `json:"level"`
	Position
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

func (f *Finding) fix(advice string, args ...any) { f.Fix = visible.Line(fmt.Sprintf(advice, args...)) }

func (f Finding) String() string {
	s := f.Code
	if f.File != "" {
		s = visible.Line(f.Position.String()) + ": " + s
	}
	if f.Level != Failed {
		s += " (" + strings.ReplaceAll(string(f.Level), "-", " ") + ")"
	}
	if s += ": " + f.Message; f.Fix != "" {
		s += "\n    " + f.Fix
	}
	return s
}

// Findings are in the order of their files and lines.
type Findings []Finding

func (fs *Findings) add(level Level, at Position, code, message string, args ...any) *Finding {
	*fs = append(*fs, Finding{Code: code, Level: level, Position: at, Message: visible.Line(fmt.Sprintf(message, args...))})
	return &(*fs)[len(*fs)-1]
}

func (fs *Findings) fail(at Position, code, message string, args ...any) *Finding {
	return fs.add(Failed, at, code, message, args...)
}

// unknown reports a name that is not one of those known.
func (fs *Findings) unknown(at Position, code, what, name string, known []string) {
	f := fs.fail(at, code, "there is no %s %.60q", what, name)
	if f.fix("Declare it."); len(known) > 0 {
		f.fix("Declare it, or name another. %s", suggest(name, known))
	}
}

// sorted also drops the repeats that an alias or a shared clause gives.
func (fs Findings) sorted() Findings {
	slices.SortFunc(fs, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(fs)
}

// Failures returns the findings that stop the policy from being published.
func (fs Findings) Failures() Findings {
	return slices.DeleteFunc(slices.Clone(fs), func(f Finding) bool { return f.Level != Failed })
}

// Err returns an error that lists every failure, or nil if there is none.
func (fs Findings) Err() error {
	var lines []string
	for _, f := range fs.Failures() {
		lines = append(lines, f.String())
	}
	if lines == nil {
		return nil
	}
	return attest.PolicyRefused.Errorf("the policy fails its checks:\n%s", strings.Join(lines, "\n"))
}
