package audittest_test

import (
	"testing"

	"github.com/countersign/countersign/internal/core/export"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

func TestTheSmallProgramAuditsAsTheFullOneDoes(t *testing.T) {
	for exit, tell := range map[int]func(*Forge){
		0: func(*Forge) {},
		1: func(f *Forge) { f.Merge(1) },
		4: func(f *Forge) { f.Seal(f.Claim(approved(f, 2)), format.Unresolved) },
		5: func(f *Forge) { f.Claim(approved(f, 2)) },
	} {
		f, h := New(t), clitest.New(t)
		action := f.Merge(1)
		tell(f)
		dir := f.Export(export.Period{})
		for _, flags := range [][]string{nil, {"--json"}, {"--csv", "-"}, {"--html", "-"}} {
			args := append([]string{"audit", dir, "--root", string(f.Root), "--at", f.Now.String()}, flags...)
			if got, want := h.Small(args...), h.Run(args...); got != want || got.Exit != exit {
				t.Errorf("%q: got %+v\nwant exit %d and %+v", flags, got, exit, want)
			}
		}
		if r := h.Small("extract", dir, action.ID().Hex(), "-o", h.Path("packet")); r.Exit != 0 {
			t.Fatalf("extract: %+v", r)
		}
		if r := h.Small(h.Path("packet"), "--root", string(f.Root), "--at", f.Now.String()); r.Exit != 0 {
			t.Errorf("the extracted packet: %+v", r)
		}
	}
}

func TestTheSmallProgramRefusesBadUsage(t *testing.T) {
	f, h := New(t), clitest.New(t)
	f.Merge(1)
	dir, root, at := f.Export(export.Period{}), "--root="+string(f.Root), "--at="+f.Now.String()
	for _, args := range [][]string{
		{},
		{root},
		{dir, root, at},
		{"audit", root, at},
		{"audit", dir, at},
		{"audit", dir, root, root, at},
		{"audit", dir, root, at, "--state="},
		{"audit", h.Write("file", "text"), root, at},
	} {
		if r := h.Small(args...); r.Exit != 2 || r.Stdout != "" || r.Stderr == "" {
			t.Errorf("%q: %+v", args, r)
		}
	}
}
