package service

import (
	"context"
	"net/url"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/inbox/notify"
	"github.com/countersign/countersign/internal/inbox/web"
	"github.com/countersign/countersign/internal/transport/secure"
)

// serveApprovers adds the inbox and the notifier to an authority.
func (s *Server) serveApprovers(ctx context.Context, a *authority.Authority) error {
	h := s.Home
	sender, err := notify.NewSender(h.Config.Notify, h.Dir)
	if err != nil {
		return err
	}
	link := func(attest.ID) string { return s.URL }
	if origin, err := web.ParseOrigin(s.browserURL()); err != nil {
		s.Log.Warn("there is no inbox: set --url", "error", err)
	} else {
		inbox := web.New(web.Config{Authority: a, Root: h.Config.Root, Origin: origin, Now: h.Now, Log: s.Log})
		s.Handle(web.Prefix, inbox)
		s.Handle("GET /{$}", inbox)
		if err := web.Announce(ctx, a, origin); err != nil {
			return err
		}
		link = origin.Link
		s.Log.Info("inbox", "url", link(""))
	}
	if sender != nil {
		s.Go((&notify.Notifier{Sender: sender, Authority: a, Client: client.New(h.Config.Root, a.Local(), h.Now), Root: h.Config.Root, Link: link, Log: s.Log}).Run)
	}
	return nil
}

// browserURL calls loopback by its name, since no passkey is bound to an address.
func (s *Server) browserURL() string {
	u, err := url.Parse(s.URL)
	if err != nil || !secure.Loopback(u.Hostname()) {
		return s.URL
	}
	u.Host = strings.TrimSuffix("localhost:"+u.Port(), ":")
	return u.String()
}
