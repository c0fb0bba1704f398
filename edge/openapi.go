package edge

import (
	_ "embed"
	"sync"

	"github.com/goccy/go-yaml"
	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/console"
	"github.com/sluice-llm/sluice/edge/internal/web"
)

// The API's description is one document in two files, which have no top-level key in common.
var (
	//go:embed openapi.yaml
	openAPIPaths string
	//go:embed openapi_components.yaml
	openAPIComponents string

	openAPIDocument = sync.OnceValues(func() ([]byte, error) { return yaml.YAMLToJSON([]byte(openAPIPaths + openAPIComponents)) })
)

func sendOpenAPI(c *web.Ctx) error {
	document, err := openAPIDocument()
	if err != nil {
		return err
	}
	return console.SendToBrowser(c, fiber.MIMEApplicationJSON, document)
}
