package cli

import (
	"cmp"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
)

type stepOptions struct {
	attestOptions
	name                string
	materials, products []string
}

func (a *app) attestRunCommand() *cobra.Command {
	var o stepOptions
	c := shell.Command("run -- COMMAND…", "Run a step, and attest its materials, products and exit status",
		"countersign attest run --as ci --material src --product dist/app.tgz -o build.intoto.jsonl -- make dist",
		1, -1, func(argv []string) error { return a.attestStep(argv, o) })
	attestFlags(c, &o.attestOptions)
	f := c.Flags()
	f.SetInterspersed(false)
	f.StringVar(&o.name, "name", "", "the step's `name` (default the program's)")
	f.StringArrayVar(&o.materials, "material", nil, "a `file` or folder to digest before the step")
	f.StringArrayVar(&o.products, "product", nil, "a `file` or folder to digest after it; with none, it is about its materials")
	c.MarkFlagsOneRequired("material", "product", "commit")
	return c
}

func (a *app) attestStep(argv []string, o stepOptions) error {
	s, err := a.attester(o.attestOptions, slices.Concat(o.materials, o.products))
	if err != nil {
		return err
	}
	link := format.Link{Name: cmp.Or(o.name, filepath.Base(argv[0])), Command: argv}
	if link.Materials, err = a.resources(o.attestOptions, o.materials); err != nil {
		return err
	}
	status, err := a.runStep(argv, a.JSON || o.output == "-")
	if err != nil {
		return err
	}
	var failure error
	if link.Byproducts.ReturnValue = status; status != 0 {
		failure = attest.StepFailed.Errorf("%s exited with status %d", link.Name, status)
	}
	o.commit = "" // it is a material
	products, err := a.resources(o.attestOptions, o.products)
	if err != nil && failure == nil {
		return err
	}
	if err != nil && len(link.Materials) == 0 {
		return failure // a failed step need not have made its products
	}
	statement := &format.Attestation{PredicateType: format.LinkType, Subject: products}
	if len(products) == 0 {
		statement.Subject = link.Materials
	}
	if statement.Predicate, err = json.Marshal(link, json.Deterministic(true)); err != nil {
		return err
	}
	if err := a.attest(s, statement, o.output); err != nil {
		return err
	}
	return failure
}

// runStep returns a command's exit status, which is -1 if a signal ended it.
// Its output is passed on as it comes, and none of it is recorded.
func (a *app) runStep(argv []string, stdoutTaken bool) (int, error) {
	err := a.runChild(argv, stdoutTaken)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && a.ctx.Err() == nil {
		return exit.ExitCode(), nil
	}
	if interrupted := a.ctx.Err(); interrupted != nil {
		return 0, interrupted
	}
	return 0, err
}
