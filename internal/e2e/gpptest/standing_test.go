package gpptest

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
)

const standingMerges = `
tools: [{id: git.merge, target: git.merge}]
gatedPermission: {id: merges, version: 1, capabilities: [git.merge], subject: {repo: [REPO]}, gate: {decisions: standing}}
`

func TestThisHeadOnceOnWhateverBase(t *testing.T) {
	m := newTeam(t, standingMerges)
	m.repo.Branch("second", "second.txt", "another feature\n")
	m.repo.Branch("third", "third.txt", "not approved\n")
	first, second := m.Must(m.repo.Merge("feature")...), m.Must(m.repo.Merge("second")...)
	m.do("approve --standing --as alice --yes", first)
	asked := m.Answer("y\n", "approve", "--standing", "--as", "alice", second)
	mentions(t, asked.Stderr, "+another feature", `head_commit is "`+m.repo.Git("rev-parse", "second"), "base_commit, merge_commit, tree", "at most 1")
	m.do("run", first)

	m.fails(1, attest.EffectKeyTaken, "run", second)
	m.do("run -o", m.Path("packet"), m.do("propose --again", second))
	m.do("verify --root", m.Root, m.Path("packet"))
	m.repo.Git("merge-base", "--is-ancestor", "second", "main")

	m.fails(3, attest.ApprovalMissing, "run", m.Must(m.repo.Merge("third")...))
}

func TestAStandingApprovalOfAHeadDoesNotFollowItsBranch(t *testing.T) {
	m := newTeam(t, standingMerges)
	id := m.Must(m.repo.Merge("feature")...)
	m.do("approve --standing --as alice --yes", id)
	m.repo.Git("switch", "feature")
	m.repo.Commit("later.txt", "nobody read this\n")
	m.repo.Git("switch", "main")
	m.fails(1, "head_moved", "propose --again", id)
	m.fails(3, attest.ApprovalMissing, "run", m.Must(m.repo.Merge("feature")...))
}

const standingNotes = tools + `
gatedPermissions:
  - {id: notes, version: 1, capabilities: [note], subject: {topic: shop/**}, gate: {decisions: standing}, validity: {maxDuration: P2D}}
  - {id: searches, version: 1, capabilities: [search]}
`

func TestApproveStandingShowsAndAsks(t *testing.T) {
	m := newTeam(t, standingNotes)
	a := m.agent("agent")
	line := strings.Fields("approve --standing --as alice --match topic=shop/* --match amount<=50 --match amount>=1 --for 8h --count 2")
	declined := m.Answer("n\n", line...)
	mentions(t, declined.Stderr, "agent, while its profile is default", "notes version 1", "note (write-internal)",
		`topic is like "shop/*"`, `topic is like "shop/**"`, "amount is at least 1 and at most 50", "at most 2", "nothing was signed")
	a.call("note", "topic=shop/a", "amount=5").waits(attest.ApprovalMissing)

	id := strings.TrimSpace(m.Answer("yes\n", line...).Stdout)
	a.call("note", "topic=shop/a", "amount=50").admitted()
	a.call("note", "topic=shop/a", "amount=50.01").waits(attest.ApprovalMissing)
	a.call("note", "topic=shop/a/b", "amount=5").waits(attest.ApprovalMissing)
	a.call("note", "topic=shop/a").waits(attest.ApprovalMissing)
	a.call("search", "topic=shop/a").waits(attest.ApprovalMissing)
	mentions(t, m.do("work show"), attest.ID(id).Short()+": alice admits every tool by agent", "used 1 of 2")

	m.do("revoke --reason withdrawn --as alice", id)
	mentions(t, m.do("work show"), "ended (revoked)")
	a.call("note", "topic=shop/a", "amount=5").waits(attest.Revoked)
}

func TestApproveStandingRefusesWhatCouldAdmitNothing(t *testing.T) {
	m := newTeam(t, standingNotes)
	const approve = "approve --as alice --yes --standing "
	m.fails(1, attest.DecisionMismatch, approve+"--tool search")
	m.fails(1, attest.DecisionTooLong, approve+"--for 3d")
	m.fails(1, attest.WorkNotOpen, approve+"--work other")
	m.fails(2, attest.NotFound, approve+"--actor nobody")
	m.fails(2, attest.NotFound, approve+"--binding nothing")
	m.fails(2, attest.BadInput, "approve --as alice --count 2 abcdef")
	for _, flags := range []string{"--match topik=a", "--match topic", "--match amount<=lots", "--match topic=a --match topic=b", "--count 0", "--tool note abcdef"} {
		m.fails(2, attest.BadInput, approve+flags)
	}
	m.do("key certify agent --acts-for alice")
	m.fails(1, attest.SelfApproval, approve)
}
