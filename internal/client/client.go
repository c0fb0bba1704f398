// Package client calls Sluice's HTTP API, for the command line.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice-llm/sluice/internal/api"
)

// Client talks to one edge. Calls have no time limit of their own, since a queue may be long.
type Client struct {
	base, key string
}

// New takes the edge's URL, with or without the /v1 that SDKs are given, and a key that may be empty.
func New(edge, key string) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(edge))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("must be like http://127.0.0.1:8080")
	}
	base := strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1")
	return &Client{base: base, key: strings.TrimSpace(key)}, nil
}

// Labels say whose work a call is, and how urgent. Those left empty are the key's defaults.
type Labels struct {
	Priority, Tenant, Feature string
}

type request struct {
	method, path string
	query        url.Values
	labels       Labels
	// body is sent as JSON, unless it is a stream.
	body any
}

// stream is a body that is too large to hold.
type stream struct {
	io.Reader
	size        int64
	contentType string
}

func (c *Client) build(ctx context.Context, r request) (*http.Request, error) {
	var body io.Reader
	contentType := ""
	upload, streamed := r.body.(stream)
	if streamed {
		body, contentType = upload, upload.contentType
	} else if r.body != nil {
		text, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		body, contentType = bytes.NewReader(text), "application/json"
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, body)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = r.query.Encode()
	if streamed {
		req.ContentLength = upload.size
	}
	for name, value := range map[string]string{
		"Content-Type": contentType, api.HeaderPriority: r.labels.Priority,
		api.HeaderTenant: r.labels.Tenant, api.HeaderFeature: r.labels.Feature,
	} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	if c.key != "" {
		req.Header.Set("Authorization", "Bearer "+c.key)
	}
	return req, nil
}

// send returns a 2xx reply, whose body the caller closes, or an error.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	req, err := c.build(ctx, r)
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, c.connectionError(ctx, err)
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		defer reply.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorBytes)) // The status alone says enough.
		return nil, readError(reply.StatusCode, body)
	}
	return reply, nil
}

// copyReply writes a reply's body to w as it arrives.
func (c *Client) copyReply(ctx context.Context, r request, w io.Writer) error {
	reply, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	_, err = io.Copy(w, reply.Body)
	return err
}

// call decodes a reply's JSON. A 204 gives the zero value.
func call[T any](ctx context.Context, c *Client, r request) (value T, err error) {
	reply, err := c.send(ctx, r)
	if err != nil {
		return value, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return value, c.connectionError(ctx, err)
	}
	if reply.StatusCode != http.StatusNoContent && json.Unmarshal(body, &value) != nil {
		return value, fmt.Errorf("the reply from %s is not what Sluice sends: check the URL", c.base+r.path)
	}
	return value, nil
}

// query keeps the parameters that have a value.
func query(parameters map[string]string) url.Values {
	values := url.Values{}
	for name, value := range parameters {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values
}
