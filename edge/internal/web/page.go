package web

import (
	"cmp"
	"errors"
	"iter"

	"github.com/sluice-llm/sluice/internal/api"
)

// SendPage answers with a list in OpenAI's form. An item for which view returns no id is left out.
func SendPage[Stored, Shown any](c *Ctx, scan iter.Seq2[Stored, error], limit int, view func(Stored) (string, Shown, error)) error {
	page := api.Page[Shown]{Object: "list", Data: []Shown{}}
	for item, err := range scan {
		if err != nil {
			return err
		}
		id, shown, err := view(item)
		if err != nil {
			return err
		} else if id == "" {
			continue
		}
		if len(page.Data) == limit {
			page.HasMore = true
			break
		}
		page.Data = append(page.Data, shown)
		page.FirstID, page.LastID = cmp.Or(page.FirstID, &id), &id
	}
	return c.JSON(page)
}

// ErrBadAfter refuses a list's cursor.
var ErrBadAfter = api.InvalidCursor.Refuse("after must be the last_id of the page before").About("after")

// AsBadAfter blames the cursor for an item that was not found.
func AsBadAfter(err, notFound error) error {
	if errors.Is(err, notFound) {
		return ErrBadAfter
	}
	return err
}
