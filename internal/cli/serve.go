package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/team"
	"github.com/countersign/countersign/internal/service"
)

func (a *app) serveCommand() *cobra.Command {
	g := group("serve", "Run the authority, a gateway or a probe as a service", a.serveAuthorityCommand(),
		a.servePostCommand("gateway", "Hold the write credential, and run approved actions", service.Gateway),
		a.servePostCommand("probe", "Hold the read credential, and sign what a target shows", service.Probe))
	g.Long = g.Short + ".\n\nEach prints its URL once it listens, and logs to standard error. The flags can\nalso be set under \"serve\" in the home's config.yaml."
	return g
}

func (a *app) serveAuthorityCommand() *cobra.Command {
	var o *serveOptions
	var address, feed string
	c := shell.Command("authority", "Keep the ledger, and answer joined homes",
		"countersign serve authority --listen :7420 --tls-cert tls.crt --tls-key tls.key", 0, 0, func([]string) error {
			return a.serve(o, func(h *home.Home, log *slog.Logger) (*service.Server, error) {
				if address != "" && h.Config.Ledger != "" && address != h.Config.Ledger && address != h.Path(h.Config.Ledger) {
					log.Warn("--ledger differs from config.yaml, so other commands in this home, revoke among them, may act on another ledger")
				}
				h.Config.Ledger, h.Config.Feed = cmp.Or(address, h.Config.Ledger), cmp.Or(feed, h.Config.Feed)
				desk, noDesk := team.OpenDesk(h)
				if noDesk != nil && !errors.Is(noDesk, fs.ErrNotExist) {
					return nil, noDesk
				}
				s, err := service.Authority(a.ctx, h, log)
				if err == nil && noDesk == nil { // a seat may have yet to collect its answer
					s.Handle("POST "+team.Prefix, desk)
				}
				return s, err
			})
		})
	ledgerFlag(c, &address, "(default the one in config.yaml)")
	c.Flags().Var(shell.Parsed(&feed, "folder", filepath.Abs), "feed", "keep a feed current here, as \"journal publish\" writes one")
	o = serveFlags(c)
	return c
}

func (a *app) servePostCommand(name, short string, listen func(*home.Home, string, *slog.Logger) (*service.Server, error)) *cobra.Command {
	var o *serveOptions
	var principal string
	c := shell.Command(name, short, "countersign serve "+name+" --listen 127.0.0.1:0", 0, 0, func([]string) error {
		return a.serve(o, func(h *home.Home, log *slog.Logger) (*service.Server, error) { return listen(h, principal, log) })
	})
	o = serveFlags(c)
	c.Flags().Var(shell.Parsed(&o.join.Credential, "file", filepath.Abs), "credential", "the token or SSH key for the git repositories; a home that --invitation makes remembers where it is")
	c.Flags().StringVar(&principal, "as", "", "the `name` to serve as, if the home holds several")
	c.Flags().StringVar(&o.Separation, "separation", "", "the `level` at which gateway and probe are kept apart: logical, process (the default), container or network")
	return c
}

type serveOptions struct {
	home.Serve
	join    team.Joining
	verbose bool
}

func serveFlags(c *cobra.Command) *serveOptions {
	o, f := &serveOptions{join: team.Joining{Seat: c.Name()}}, c.Flags()
	f.StringVar(&o.join.Invitation, "invitation", "", "a `file` from \"team init\": make the home and its keys, and wait until they are certified, unless that is done")
	f.StringVar(&o.Listen, "listen", "", "the `HOST:PORT` to listen on; port 0 picks a free one (default 127.0.0.1, at 7420, 7421 or 7422)")
	f.StringVar(&o.URL, "url", "", "the `URL` at which others reach it (default from --listen)")
	f.Var(shell.Parsed(&o.TLSCert, "file", filepath.Abs), "tls-cert", "the TLS certificate chain, as PEM; read again when it changes")
	f.Var(shell.Parsed(&o.TLSKey, "file", filepath.Abs), "tls-key", "that certificate's key")
	f.BoolVar(&o.Proxied, "proxied", false, "allow plain HTTP beyond loopback, because a proxy in front ends TLS")
	f.IntVar(&o.Rate, "rate", 0, "the requests a second that each key may make (default 500)")
	f.BoolVarP(&o.verbose, "verbose", "v", false, "also log the requests that clients poll with")
	return o
}

func (a *app) serve(o *serveOptions, listen func(*home.Home, *slog.Logger) (*service.Server, error)) error {
	log := a.serviceLogger(o.verbose)
	if o.join.Invitation != "" {
		o.join.Serve, o.join.Say = o.Serve, func(text string) { log.Info(text) }
		if err := team.Join(a.ctx, a.homePath(), o.join, a.homeEnv()); err != nil {
			return err
		}
	}
	h, err := a.homeAsItIs()
	if err != nil {
		return err
	}
	if err := team.UseCredential(h, o.join.Credential); err != nil {
		return err
	}
	c := &h.Config.Serve
	*c = home.Serve{
		Listen: cmp.Or(o.Listen, c.Listen), URL: cmp.Or(o.URL, c.URL), TLSCert: cmp.Or(o.TLSCert, c.TLSCert), TLSKey: cmp.Or(o.TLSKey, c.TLSKey),
		Proxied: o.Proxied || c.Proxied, Separation: cmp.Or(o.Separation, c.Separation), Rate: cmp.Or(o.Rate, c.Rate),
	}
	h.Log = log
	s, err := listen(h, h.Log)
	if err != nil {
		return err
	}
	return s.Run(a.ctx, func() {
		_ = a.Result(map[string]string{"url": s.URL, "address": s.Address}, s.URL) // the log has it too
	})
}

func (a *app) serviceLogger(verbose bool) *slog.Logger {
	options := new(slog.HandlerOptions)
	if verbose {
		options.Level = slog.LevelDebug
	}
	if a.JSON {
		return slog.New(slog.NewJSONHandler(a.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.Stderr, options))
}
