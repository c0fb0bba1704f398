package admin

import (
	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/pricesheet"
)

// GetPrices returns the handler that says what models cost, as the process of that id knows it.
func (h *Handlers) GetPrices(processID string) access.Handler {
	return func(c *web.Ctx, _ access.Caller) error {
		q := c.NewQuery()
		q.Only("model")
		if err := q.Err(); err != nil {
			return err
		}
		return c.JSONOrError(pricesheet.Of(c.Config, h.Cluster.PriceList(processID), c.Query("model")))
	}
}
