package format

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

// An ID is a SHA-256 digest, written "sha256:" and 64 lower-case hex digits.
type ID string

const idPrefix = "sha256:"

// Sum returns the ID of data.
func Sum(data []byte) ID {
	sum := sha256.Sum256(data)
	return FromDigest(sum[:])
}

// FromDigest returns the ID for a SHA-256 digest.
func FromDigest(digest []byte) ID {
	text := make([]byte, 0, len(idPrefix)+2*sha256.Size) // on the stack
	return ID(hex.AppendEncode(append(text, idPrefix...), digest))
}

// ParseID accepts only the one spelling of an ID.
func ParseID(s string) (ID, error) {
	digits, ok := strings.CutPrefix(s, idPrefix)
	if !ok || len(digits) != 2*sha256.Size || !IsHex(digits) {
		return "", fmt.Errorf("%.80q is not an id: want sha256: and 64 lower-case hex digits", s)
	}
	return ID(s), nil
}

// IsHex reports whether s holds only lower-case hex digits.
func IsHex(s string) bool {
	for i := range len(s) {
		if !hexDigit[s[i]] {
			return false
		}
	}
	return true
}

// hexDigit is a table because a processor cannot predict comparisons on a digest's digits.
var hexDigit = func() (is [256]bool) {
	for _, c := range "0123456789abcdef" {
		is[c] = true
	}
	return is
}()

// UnmarshalText implements [encoding.TextUnmarshaler] with [ParseID].
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// Hex returns the digits without their prefix.
func (id ID) Hex() string { return strings.TrimPrefix(string(id), idPrefix) }

// Short returns enough digits for a person to tell ids apart.
func (id ID) Short() string { return fmt.Sprintf("%.12s", id.Hex()) }

// PrincipalID stands for a principal in the journal, which holds no names.
func PrincipalID(name string) ID { return Sum([]byte("countersign principal\n" + name)) }

// Nonce returns a fresh random string.
func Nonce() string { return rand.Text() }

// A Time is whole seconds since 1970, written YYYY-MM-DDThh:mm:ssZ.
// The zero Time means that none was given.
type Time int64

// Never is the last time that can be written, at the end of the year 9999.
const Never Time = 253402300799

// At returns t, rounded down to the second.
func At(t time.Time) Time { return Time(t.Unix()) }

// Std returns t in UTC.
func (t Time) Std() time.Time { return time.Unix(int64(t), 0).UTC() }

// Add returns t+d, with d rounded down to the second.
func (t Time) Add(d time.Duration) Time { return t + Time(Seconds(d)) }

// Seconds returns d as statements write a duration.
func Seconds(d time.Duration) int64 { return int64(d / time.Second) }

func (t Time) String() string { return t.Std().Format(time.RFC3339) }

// AppendText implements [encoding.TextAppender].
func (t Time) AppendText(b []byte) ([]byte, error) { return t.Std().AppendText(b) }

// MarshalText implements [encoding.TextMarshaler].
func (t Time) MarshalText() ([]byte, error) { return t.AppendText(nil) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Time) UnmarshalText(text []byte) error {
	var parsed time.Time
	const layout = "YYYY-MM-DDThh:mm:ssZ"
	if len(text) != len(layout) || text[len(text)-1] != 'Z' || parsed.UnmarshalText(text) != nil || parsed.Unix() <= 0 {
		return fmt.Errorf("%.40q is not a time: want %s, after 1970", text, layout)
	}
	*t = At(parsed)
	return nil
}

// Within reports whether t lies in the half-open interval from notBefore to
// notAfter. Only the start allows for [Skew]: nothing outlives its end.
func (t Time) Within(notBefore, notAfter Time) bool {
	return notBefore <= t.Add(Skew) && t < notAfter
}
