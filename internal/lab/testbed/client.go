package testbed

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
)

// Client calls Sluice. It is safe for concurrent use; Key, Tenant and the like return changed copies.
// Only Try returns an error: the other methods fail the test when they get no reply.
type Client struct {
	URL string

	t      TB
	http   *http.Client
	header http.Header
	model  string
}

// NewClient returns a client with no key, which asks for the model "test-model".
func NewClient(t TB, url string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	return &Client{
		URL: url, t: t, http: &http.Client{Transport: transport}, model: "test-model",
		header: http.Header{"Content-Type": {"application/json"}},
	}
}

// With returns a client that also sends this header.
func (c *Client) With(name, value string) *Client {
	changed := *c
	changed.header = c.header.Clone()
	changed.header.Set(name, value)
	return &changed
}

// Key returns a client that sends this API key.
func (c *Client) Key(key string) *Client { return c.With("Authorization", "Bearer "+key) }

// Tenant returns a client that names this tenant.
func (c *Client) Tenant(tenant string) *Client { return c.With(api.HeaderTenant, tenant) }

// Priority returns a client that names this priority.
func (c *Client) Priority(priority string) *Client { return c.With(api.HeaderPriority, priority) }

// Model returns a client whose prompts go to this model.
func (c *Client) Model(model string) *Client {
	changed := *c
	changed.model = model
	return &changed
}

// Reply is a whole HTTP reply.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte

	t       TB
	request string
}

func (c *Client) open(ctx context.Context, method, path string, body any) (*http.Response, error) {
	content, err := reader(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, content)
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = c.header.Clone(), c.header.Get("Host")
	return c.http.Do(request)
}

func reader(body any) (io.Reader, error) {
	switch body := body.(type) {
	case nil:
		return nil, nil
	case io.Reader:
		return body, nil
	case string:
		return bytes.NewBufferString(body), nil
	case []byte:
		return bytes.NewReader(body), nil
	}
	encoded, err := json.Marshal(body)
	return bytes.NewReader(encoded), err
}

// Try sends a request. A body that is a string, bytes or a reader goes as it is, any other as JSON.
func (c *Client) Try(ctx context.Context, method, path string, body any) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	reply := Reply{t: c.t, request: method + " " + path}
	response, err := c.open(ctx, method, path, body)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	reply.Status, reply.Header = response.StatusCode, response.Header
	reply.Body, err = io.ReadAll(response.Body)
	return reply, err
}

// Do is Try for a request that must get a reply, of any status.
func (c *Client) Do(method, path string, body any) Reply {
	c.t.Helper()
	reply, err := c.Try(context.Background(), method, path, body)
	Check(c.t, reply.request, err)
	return reply
}

// Get is Do with GET.
func (c *Client) Get(path string) Reply {
	c.t.Helper()
	return c.Do(http.MethodGet, path, nil)
}

// Post is Do with POST.
func (c *Client) Post(path string, body any) Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

// Pending is a request under way.
type Pending struct {
	// Done is closed once the request has ended, in any way.
	Done <-chan struct{}
	// HangUp closes the connection.
	HangUp func()

	t     TB
	reply Reply
	err   error
}

// Begin sends a request in the background, so that the test can play the provider meanwhile.
func (c *Client) Begin(method, path string, body any) *Pending {
	ctx, hangUp := context.WithCancel(context.Background())
	c.t.Cleanup(hangUp)
	done := make(chan struct{})
	p := &Pending{Done: done, HangUp: hangUp, t: c.t}
	go func() {
		defer close(done)
		p.reply, p.err = c.Try(ctx, method, path, body)
	}()
	return p
}

// Err waits for the end, and says why no whole reply came.
func (p *Pending) Err() error {
	<-p.Done
	return p.err
}

// Reply waits for the reply.
func (p *Pending) Reply() Reply {
	p.t.Helper()
	err := p.Err()
	Check(p.t, p.reply.request, err)
	return p.reply
}

// Want fails the test unless the reply has this status.
func (r Reply) Want(status int) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s: status %d, want %d: %.2000s", r.request, r.Status, status, r.Body)
	}
	return r
}

// Get reads a field of the body by its gjson path.
func (r Reply) Get(path string) gjson.Result { return gjson.GetBytes(r.Body, path) }

// Text is the text of a whole answer, in any API's form.
func (r Reply) Text() string {
	return firstText(r.Body, "choices.0.message.content", "choices.0.text", "content.0.text", "output.0.content.0.text")
}

// ErrorCode is the code of an error reply.
func (r Reply) ErrorCode() string { return r.Get("error.code").String() }

// Decode reads the body of a reply that must have this status.
func Decode[T any](r Reply, status int) T {
	r.t.Helper()
	var value T
	Check(r.t, r.request, json.Unmarshal(r.Want(status).Body, &value))
	return value
}

func firstText(body []byte, paths ...string) string {
	for _, path := range paths {
		if text := gjson.GetBytes(body, path); text.Type == gjson.String {
			return text.Str
		}
	}
	return ""
}
