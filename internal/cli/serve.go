package cli

import (
	"cmp"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/home"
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
				return service.Authority(a.ctx, h, log)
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
	c.Flags().StringVar(&principal, "as", "", "the `name` to serve as, if the home holds several")
	c.Flags().StringVar(&o.Separation, "separation", "", "the `level` at which gateway and probe are kept apart: logical, process (the default), container or network")
	return c
}

type serveOptions struct {
	home.Serve
	verbose bool
}

func serveFlags(c *cobra.Command) *serveOptions {
	o, f := new(serveOptions), c.Flags()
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
	h, err := a.homeAsItIs()
	if err != nil {
		return err
	}
	c := &h.Config.Serve
	*c = home.Serve{
		Listen: cmp.Or(o.Listen, c.Listen), URL: cmp.Or(o.URL, c.URL), TLSCert: cmp.Or(o.TLSCert, c.TLSCert), TLSKey: cmp.Or(o.TLSKey, c.TLSKey),
		Proxied: o.Proxied || c.Proxied, Separation: cmp.Or(o.Separation, c.Separation), Rate: cmp.Or(o.Rate, c.Rate),
	}
	options := new(slog.HandlerOptions)
	if o.verbose {
		options.Level = slog.LevelDebug
	}
	var handler slog.Handler = slog.NewTextHandler(a.Stderr, options)
	if a.JSON {
		handler = slog.NewJSONHandler(a.Stderr, options)
	}
	h.Log = slog.New(handler)
	s, err := listen(h, h.Log)
	if err != nil {
		return err
	}
	return s.Run(a.ctx, func() {
		_ = a.Result(map[string]string{"url": s.URL, "address": s.Address}, s.URL) // the log has it too
	})
}
