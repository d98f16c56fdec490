package rules

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// checkJob checks what a job's certificate needs beyond any other's.
func checkJob(l Log, e *Entry) error {
	c := e.Certificate
	if !c.IsJob() {
		return nil
	}
	if err := NotFrozen(l); err != nil {
		return err
	}
	if err := l.Index.MayCertify(c.Certificate, e.Index); err != nil {
		return err
	}
	// Its attestor was certified at its start, so that must be about now.
	if !e.Time.Within(c.NotBefore, min(c.NotAfter, c.NotBefore.Add(format.MaxWindow))) {
		return attest.CertificateExpired.Errorf("a job's certificate begins on %s, and entered the log on %s", c.NotBefore, e.Time)
	}
	if l.Get(key("token", c.Job.Token)) != "" {
		return attest.KeyReused.Errorf("this token has already been traded for a certificate: get a new one from its issuer")
	}
	if l.RoleOf(c.Key.ID()) != "" {
		return attest.KeyReused.Errorf("a job needs a new key, and this one has had a certificate")
	}
	return nil
}

func spendToken(s State, c *format.Certificate) {
	if c.IsJob() {
		s.Set(key("token", c.Job.Token), "spent")
	}
}
