package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// maxModelPages stops the listing if a provider always claims to have another page.
const maxModelPages = 100

type modelPage struct {
	Data []struct {
		ID string `json:"id"`
	} `json:"data"`
	HasMore bool `json:"has_more"`
}

// Models lists the ids of the provider's models. Its error holds no secret or URL.
func (c *Client) Models(ctx context.Context) ([]string, error) {
	if c.address.byModel { // these routes have no list
		return nil, nil
	}
	var ids []string
	query, cursor := url.Values{}, "after"
	if c.address.api == wire.Anthropic {
		query.Set("limit", "1000")
		cursor = "after_id"
	}
	for range maxModelPages {
		page, err := c.modelPage(ctx, query.Encode())
		if err != nil {
			return nil, err
		}
		for _, model := range page.Data {
			ids = append(ids, model.ID)
		}
		if !page.HasMore || len(page.Data) == 0 {
			return ids, nil
		}
		query.Set(cursor, ids[len(ids)-1])
	}
	return nil, errors.New(c.message("lists more than %d pages of models", maxModelPages))
}

func (c *Client) modelPage(ctx context.Context, query string) (page modelPage, err error) {
	a := attempt{Client: c, watchdog: startWatchdog(ctx, c.timeouts)}
	defer a.watchdog.stop()
	if err := a.send(http.MethodGet, c.address.at("/models", query)); err != nil {
		return page, errors.Join(ctx.Err(), errors.New(a.unreachable(err).Message))
	}
	defer a.reply.Body.Close()
	if a.reply.StatusCode != http.StatusOK {
		return page, errors.New(c.message("did not list its models (status %d)", a.reply.StatusCode))
	}
	body, err := a.readAll(nil)
	if err != nil {
		return page, errors.Join(ctx.Err(), errors.New(a.readFailed(err).Message))
	}
	var into any = &page
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) { // Together's is a bare list
		into = &page.Data
	}
	if json.Unmarshal(body, into) != nil {
		return page, errors.New(c.message("sent something other than a list of models"))
	}
	return page, nil
}
