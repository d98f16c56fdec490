package revocation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/notes"
	"github.com/countersign/countersign/internal/format"
)

// A WitnessPolicy says which outside witnesses must have seen a log.
type WitnessPolicy struct {
	logs      []notes.Key
	witnesses []*member
	named     map[string]*member
	quorum    *member
}

// A member is a witness, or a group of members.
type member struct {
	name    string
	key     notes.Key
	members []*member
	count   int
}

// ParseWitnessPolicy reads a policy in the form of C2SP tlog-policy, in which URLs are optional.
func ParseWitnessPolicy(text []byte) (*WitnessPolicy, error) {
	p, number, worded := &WitnessPolicy{named: map[string]*member{}}, 0, 0
	for line := range strings.SplitSeq(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		number++
		line, _, _ = strings.Cut(line, "#")
		words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' || r == '\r' })
		if len(words) == 0 {
			continue
		}
		if worded++; worded > format.MaxWitnessLines {
			return nil, attest.BadInput.Errorf("a witness policy has at most %d lines", format.MaxWitnessLines)
		}
		if err := p.read(words[0], words[1:]); err != nil {
			return nil, attest.BadInput.Errorf("line %d of the witness policy: %v", number, err)
		}
	}
	if p.quorum == nil {
		return nil, attest.BadInput.Errorf("the witness policy needs a line `quorum NAME`, where NAME is a witness or a group")
	}
	return p, nil
}

func (p *WitnessPolicy) read(keyword string, words []string) (err error) {
	switch n := len(words); {
	case keyword == "log" && (n == 1 || n == 2):
		key, err := notes.ParseKey(words[0], notes.LogKey)
		p.logs = append(p.logs, key)
		return err
	case keyword == "witness" && (n == 2 || n == 3):
		w := &member{name: words[0]}
		if w.key, err = notes.ParseKey(words[1], notes.WitnessKey); err != nil {
			return err
		}
		p.witnesses = append(p.witnesses, w)
		return p.define(w)
	case keyword == "group" && n >= 3:
		return p.readGroup(words[0], words[1], words[2:])
	case keyword == "quorum" && n == 1 && p.quorum == nil:
		p.quorum, err = p.find(words[0])
		return err
	}
	return errors.New("want `witness NAME KEY [URL]`, `group NAME COUNT MEMBER…`, `log KEY [URL]` or one `quorum NAME`, each on a line of its own")
}

func (p *WitnessPolicy) readGroup(name, count string, members []string) error {
	g := &member{name: name}
	for _, name := range members {
		m, err := p.find(name)
		if err != nil {
			return err
		}
		g.members = append(g.members, m)
	}
	n, _ := strconv.ParseUint(count, 10, 31)
	g.count = cmp.Or(map[string]int{"any": 1, "all": len(members)}[count], int(n))
	if g.count < 1 || g.count > len(members) {
		return fmt.Errorf("the count of a group is any, all, or a number from 1 to its %d members", len(members))
	}
	return p.define(g)
}

func (p *WitnessPolicy) define(m *member) error {
	if p.named[m.name] != nil || m.name == "none" {
		return fmt.Errorf("the name %.80q is taken", m.name)
	}
	p.named[m.name] = m
	return nil
}

func (p *WitnessPolicy) find(name string) (*member, error) {
	switch m := p.named[name]; {
	case m != nil:
		return m, nil
	case name == "none":
		return nil, errors.New("a quorum of nothing would check nothing: name a witness, or give no policy")
	}
	return nil, fmt.Errorf("no earlier line defines %.80q", name)
}

func (p *WitnessPolicy) admitsLog(key notes.Key) bool {
	return len(p.logs) == 0 || slices.Contains(p.logs, key)
}

// metBy reports whether the witnesses that pass a test meet the quorum. A key
// counts only where it is first met, whatever its names and its groups.
func (p *WitnessPolicy) metBy(signed func(*member) bool) bool {
	entered, counted := map[*member]bool{}, map[[32]byte]bool{}
	var met func(*member) bool
	met = func(m *member) bool {
		if m.members == nil {
			first := !counted[m.key.Public]
			counted[m.key.Public] = true
			return first && signed(m)
		}
		if entered[m] {
			return false
		}
		entered[m] = true
		n := 0
		for _, inner := range m.members {
			if met(inner) {
				n++
			}
		}
		return n >= m.count
	}
	return met(p.quorum)
}
