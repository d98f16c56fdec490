package web

import (
	"net/http"

	"github.com/countersign/countersign/attest"
)

type suspendPage struct {
	names
	Chosen string // as KIND:NAME
}

func (q *request) suspendPage() error {
	known, err := q.names()
	if err != nil {
		return err
	}
	return q.render(http.StatusOK, "suspend", "Suspend", suspendPage{known, q.r.FormValue("name")})
}

func (q *request) suspendOptions() error {
	change, err := q.client.Suspension(q.ctx, q.r.PostForm.Get("name"), q.reason())
	if err != nil {
		return err
	}
	return q.askChange(change)
}

func (q *request) resumeOptions() error {
	change, suspension, err := q.client.Resumption(q.ctx, q.r.PostForm.Get("name"), q.reason())
	if err != nil {
		return err
	}
	if q.r.PostForm.Get("seen") != string(suspension.ID) {
		return attest.Conflict.Errorf("it has been suspended anew since you opened this page: load it again, and read why")
	}
	return q.askChange(change)
}
