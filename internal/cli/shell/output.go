package shell

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/text/visible"
)

// Say talks to the person. Like [Shell.Result], it lets no text steer a terminal.
func (s *Shell) Say(message string, args ...any) {
	fmt.Fprintln(s.Stderr, visible.Text(fmt.Sprintf(message, args...)))
}

// Result prints v as a line of JSON if that was asked for, and otherwise the text.
func (s *Shell) Result(v any, text string) error {
	s.Answered = true
	if s.JSON {
		data, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err == nil {
			_, err = fmt.Fprintf(s.Stdout, "%s\n", data)
		}
		return err
	}
	if text == "" {
		return nil
	}
	_, err := fmt.Fprintln(s.Stdout, visible.Text(strings.TrimSuffix(text, "\n")))
	return err
}
