package edge

import (
	"errors"
	"iter"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
)

// sendPage answers with a list in OpenAI's form. view passes over an item by giving no id.
func sendPage[Stored, Shown any](c *fiber.Ctx, scan iter.Seq2[Stored, error], limit int, view func(Stored) (string, Shown, error)) error {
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
		if page.HasMore = len(page.Data) == limit; page.HasMore {
			break
		}
		if page.Data, page.LastID = append(page.Data, shown), &id; page.FirstID == nil {
			page.FirstID = &id
		}
	}
	return c.JSON(page)
}

var errBadAfter = api.InvalidCursor.Refuse("after must be the last_id of the page before").About("after")

// asBadAfter blames the cursor for an item that was not found.
func asBadAfter(err, notFound error) error {
	if errors.Is(err, notFound) {
		return errBadAfter
	}
	return err
}
