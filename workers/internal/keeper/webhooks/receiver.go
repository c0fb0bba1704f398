package webhooks

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sluice-llm/sluice/internal/config"
)

const (
	tryTimeout = 15 * time.Second
	// maxReply is how much of a reply's headers is taken, and how much of its body is read to keep the connection.
	maxReply = 64 << 10
	// longestPause bounds the wait that a receiver can ask for.
	longestPause = 10 * time.Minute
)

// receiver signs and posts events to one URL, on connections of its own.
type receiver struct {
	url     string
	secrets []string
	client  *http.Client
}

// failure is why a receiver has not accepted an event. It never quotes the URL, or what the receiver wrote.
type failure struct {
	why string
	// pause is how long the receiver has asked to be left alone.
	pause time.Duration
}

func newReceiver(webhook config.Webhook) *receiver {
	return &receiver{url: webhook.URL, secrets: strings.Fields(webhook.Secret), client: &http.Client{
		Timeout:       tryTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            (&net.Dialer{Timeout: tryTimeout}).DialContext,
			TLSHandshakeTimeout:    tryTimeout,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: tryTimeout},
			MaxIdleConnsPerHost:    maxTries,
			IdleConnTimeout:        time.Minute,
			MaxResponseHeaderBytes: maxReply,
			DisableCompression:     true,
		},
	}}
}

// post returns nil if the receiver has accepted the event.
func (r *receiver) post(ctx context.Context, id string, body []byte) *failure {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err == nil {
		err = r.sign(request.Header, id, body)
	}
	if err != nil {
		return &failure{why: "its url or secret is not valid"}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "sluice")
	// This is not sent. It lets net/http repeat a request whose idle connection the receiver has just closed.
	request.Header["Idempotency-Key"] = nil
	reply, err := r.client.Do(request)
	if err != nil {
		return &failure{why: whyNoReply(err)}
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxReply) // only the status counts
	switch reply.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return &failure{why: fmt.Sprintf("HTTP %d; Sluice follows no redirect", reply.StatusCode)}
	}
	return &failure{why: fmt.Sprint("HTTP ", reply.StatusCode), pause: pauseAsked(reply)}
}

func (r *receiver) sign(header http.Header, id string, body []byte) error {
	now, signatures := time.Now(), make([]string, len(r.secrets))
	for i, secret := range r.secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err == nil {
			signatures[i], err = signer.Sign(id, now, body)
		}
		if err != nil {
			return err
		}
	}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}

func whyNoReply(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name does not resolve"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is not trusted"
	} else if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return "no connection"
	} else if os.IsTimeout(err) {
		return fmt.Sprint("no reply within ", tryTimeout)
	}
	return "the connection broke, or is not HTTP"
}

func pauseAsked(reply *http.Response) time.Duration {
	if reply.StatusCode != http.StatusTooManyRequests && reply.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	asked := reply.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(asked, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longestPause)
	} else if at, err := http.ParseTime(asked); err == nil {
		return min(time.Until(at), longestPause)
	}
	return 0
}
