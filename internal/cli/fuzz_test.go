package cli

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign"
	"github.com/countersign/countersign/internal/format"
)

// Only an object with no error says that a guarded function succeeded, and what is not JSON leaves it in doubt.
func FuzzEnding(f *testing.F) {
	for _, line := range []string{`{"reply":{"id":1}}`, `{"error":""}`, `{}`, `null`, `{"reply":1`} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		_, err := readEnding(line, nil)
		var members map[string]jsontext.Value
		isObject := json.Unmarshal(line, &members, jsontext.AllowInvalidUTF8(true)) == nil && members != nil
		if !isObject && !errors.Is(err, countersign.ErrUnconfirmed) || members["error"].Kind() == '"' && err == nil {
			t.Errorf("%q is read as %v", line, err)
		}
	})
}

// No two commands are shown to an approver as one line.
func FuzzCommandLine(f *testing.F) {
	f.Add("a=b\x00it's\x00\x00$HOME two")
	f.Fuzz(func(t *testing.T, joined string) {
		argv := strings.Split(joined, "\x00")
		line, words, quoted := commandLine(argv), []string{""}, false
		for i := 0; i < len(line); i++ {
			switch c := line[i]; {
			case c == '\'':
				quoted = !quoted
			case c == ' ' && !quoted:
				words = append(words, "")
			case !quoted && strings.IndexByte("$`\"*?[~#;&|<>(){}!\t\n", c) >= 0:
				t.Fatalf("a shell would act on the %q of %q", c, line)
			case c == '\\' && !quoted:
				i++
				fallthrough
			default:
				words[len(words)-1] += line[i : i+1]
			}
		}
		if !slices.Equal(words, argv) {
			t.Errorf("%q is shown as %q", argv, line)
		}
	})
}

// A filter's time is one that can be sent to the authority, and is never taken for no filter.
func FuzzMoment(f *testing.F) {
	for _, text := range []string{"7d", "90m", "yesterday", "2027-03-01", "2027-03-01T09:00:00.5+02:00", "9999-12-31T23:59:59-01:00"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseMoment("since", text, time.Unix(1_800_000_000, 0))
		if err != nil || text == "" {
			return
		}
		var again format.Time
		if err := again.UnmarshalText([]byte(at.String())); err != nil || again != at || at == 0 {
			t.Errorf("%q is read as %d: %v", text, at, err)
		}
	})
}

// A digest is kept whole, in lower case, and apart from its name.
func FuzzDigest(f *testing.F) {
	f.Add("registry.example.com/a@b@" + string(format.Sum(nil)))
	f.Add(" sha256:" + strings.Repeat("A", 64) + "\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		subjects, err := subjectsByDigest([]string{text})
		if err != nil {
			return
		}
		for algorithm, digits := range subjects[0].Digest {
			whole := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(text), subjects[0].Name), "@")
			if !strings.EqualFold(whole, algorithm+":"+digits) || len(digits) < 32 || strings.Trim(digits, "0123456789abcdef") != "" {
				t.Errorf("%q is read as %+v", text, subjects)
			}
		}
	})
}
