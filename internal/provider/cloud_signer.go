package provider

import (
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/signin"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// newSource returns nil for an account that has a key. It asks for no credential yet.
func newSource(auth string, at *address, wait time.Duration) *signin.Source {
	switch auth {
	case config.AuthEntra:
		return signin.NewSource(signin.Entra(at.entraScope()), wait)
	case config.AuthGoogle:
		return signin.NewSource(signin.Google(strings.Contains(at.base.Path, ownProject)), wait)
	case config.AuthAWS:
		return signin.NewSource(signin.AWS(at.service, at.region), wait)
	}
	return nil
}

func (a *address) entraScope() string {
	service := "cognitiveservices"
	if a.api == wire.Anthropic || strings.Contains(a.base.Path, "/api/projects/") {
		service = "ai"
	}
	domain := "azure.com"
	for _, sovereign := range [...]string{"azure.us", "azure.cn"} {
		if strings.HasSuffix(a.host, "."+sovereign) {
			domain = sovereign
		}
	}
	return "https://" + service + "." + domain + "/.default"
}

// LogTo names the log for failures to sign in. Call it before the client is used.
func (c *Client) LogTo(log *slog.Logger) {
	if c.source != nil {
		c.source.Log = log.With("provider", c.name)
	}
}

// signIn adds the cloud's credential. It is the last change to a request, since AWS's signature covers the rest.
func (a *attempt) signIn(r *http.Request) (err error) {
	if a.source == nil {
		return nil
	}
	a.credential, err = a.source.Get(a.watchdog.ctx)
	if a.call.cloud != nil {
		a.call.cloud.credential = a.credential
	}
	if err != nil {
		return err
	}
	if project := a.credential.Project; project != "" {
		r.URL.Path = strings.Replace(r.URL.Path, ownProject, "/projects/"+project+"/", 1)
		r.URL.RawPath = strings.Replace(r.URL.RawPath, ownProject, "/projects/"+url.PathEscape(project)+"/", 1)
	}
	body := a.exchange.Body
	if a.call.sent != nil {
		body = a.call.sent.sent // it is not dropped before it has been written
	}
	return a.credential.Sign(r, body)
}

// secrets lists the credentials that the request was sent with.
func (a *attempt) secrets() []string {
	if a.credential == nil {
		return []string{a.key}
	}
	return a.credential.Secrets()
}
