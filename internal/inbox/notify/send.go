package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/launch"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/internal/transport/secure"
)

// Config is the "notify" section of a home's configuration.
type Config struct {
	// Webhook says where the URL is kept. Whoever has the URL can post to it.
	Webhook targets.Secret `yaml:"webhook,omitempty"`
	// Command is an argv, run with no shell. It starts in the home, where it can read only the files that it names.
	Command []string `yaml:"command,omitempty"`
	Events  []string `yaml:"events,omitempty"` // by default, all

	launch.Options `yaml:",inline"` // of the command
}

// A Sender delivers notices.
type Sender struct {
	config Config
	home   string
}

// NewSender checks a configuration. It returns nil if that names nowhere to send to.
func NewSender(c Config, home string) (*Sender, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return nil, err
	}
	s := &Sender{c, home}
	if i := slices.IndexFunc(c.Events, func(e string) bool { return !slices.Contains(events, e) }); i >= 0 {
		return nil, attest.BadInput.Errorf("notify: there is no event %q: use %s", c.Events[i], strings.Join(events, ", "))
	}
	switch hook, command := !c.Webhook.IsZero(), len(c.Command) > 0; {
	case hook && command:
		return nil, attest.BadInput.Errorf("notify has both a webhook and a command: keep one")
	case hook:
		_, err := s.address()
		return s, err
	case command:
		return s, nil
	case len(c.Events) > 0:
		return nil, attest.BadInput.Errorf("notify needs a webhook or a command")
	}
	return nil, nil
}

// wants reports whether an event is to be sent. Whoever hears that a write is
// unresolved also hears how people closed it, and if they were wrong.
func (s *Sender) wants(event string) bool {
	if (event == Released || event == Landed) && s.wants(Unresolved) {
		return true
	}
	return len(s.config.Events) == 0 || slices.Contains(s.config.Events, event)
}

const timeout = 15 * time.Second

// Slack reads these three as markup, with which a name could ping a channel or forge a link.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Send delivers one notice. No error holds the webhook's URL.
func (s *Sender) Send(ctx context.Context, n *Notice) error {
	n.Version, n.Message = 1, visible.Line(n.Message)
	body, err := json.Marshal(struct {
		Text   string  `json:"text"`
		Markup bool    `json:"mrkdwn"`
		Unfurl bool    `json:"unfurl_links"`
		Notice *Notice `json:"countersign"`
	}{Text: slackEscaper.Replace(n.Message + "\n" + n.Link), Notice: n})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if len(s.config.Command) > 0 {
		return s.run(ctx, n, body)
	}
	return s.post(ctx, body)
}

func (s *Sender) address() (string, error) {
	text, err := s.config.Webhook.Read(s.home)
	if err != nil && strings.Contains(s.config.Webhook.File+s.config.Webhook.Env, "://") {
		return "", attest.BadInput.Errorf("notify's webhook takes the name of a file or a variable that holds the URL, and not the URL")
	} else if err != nil {
		return "", attest.BadInput.Errorf("notify's webhook: %v", err)
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !secure.Loopback(u.Hostname())) {
		return "", attest.BadInput.Errorf("notify's webhook must be one https URL, or an http one on loopback")
	}
	return text, nil
}

func (s *Sender) post(ctx context.Context, body []byte) error {
	address, err := s.address()
	if err != nil {
		return err
	}
	client, err := targets.Client("", timeout)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return unreached(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return unreached(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return attest.Unavailable.Errorf("the webhook answered with the status %d", response.StatusCode)
	}
	return nil
}

// unreached names only the kind of failure. The error itself can quote the URL,
// and with some services the host's name is the secret.
func unreached(err error) error {
	cause := "the connection failed"
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		cause = "its host's name was not found"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		cause = "its TLS certificate is not trusted"
	} else if os.IsTimeout(err) {
		cause = "it did not answer in time"
	}
	return attest.Unavailable.Errorf("the webhook was not reached: %s", cause)
}

// run drops the command's output, in which a program such as curl would repeat its secrets.
func (s *Sender) run(ctx context.Context, n *Notice, body []byte) error {
	p, err := s.config.ReadyFixed(s.home, s.config.Command[0], s.home)
	if err != nil {
		return attest.Unavailable.Errorf("notify's command: %v", err)
	}
	defer p.Close()
	cmd := p.Command(ctx, s.config.Command[1:]...)
	cmd.Stdin, cmd.WaitDelay = bytes.NewReader(append(body, '\n')), time.Second
	cmd.Env = append(cmd.Env, "COUNTERSIGN_EVENT="+n.Event, "COUNTERSIGN_MESSAGE="+n.Message, "COUNTERSIGN_LINK="+n.Link)
	if p.HasOwnUser() {
		cmd.Dir = "/" // it cannot enter the home
	}
	if err := p.Start(cmd, s.namedFiles()...); err != nil {
		return attest.Unavailable.Errorf("notify's command did not start: %v", err)
	}
	if err := cmd.Wait(); err != nil {
		return attest.Unavailable.Errorf("notify's command failed: %v", err)
	}
	return nil
}

// namedFiles returns the command's arguments that are files, such as its script.
func (s *Sender) namedFiles() (files []string) {
	for _, arg := range s.config.Command[1:] {
		path := targets.InHome(s.home, arg)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files = append(files, path)
		}
	}
	return files
}
