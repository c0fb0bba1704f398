package edge

import (
	_ "embed"
	"sync"

	"github.com/goccy/go-yaml"
	"github.com/gofiber/fiber/v2"
)

// The API's description is one document in two files, which have no top-level key in common.
var (
	//go:embed openapi.yaml
	openAPIPaths string
	//go:embed openapi_components.yaml
	openAPIComponents string

	openAPIDocument = sync.OnceValues(func() ([]byte, error) { return yaml.YAMLToJSON([]byte(openAPIPaths + openAPIComponents)) })
)

func sendOpenAPI(c *fiber.Ctx, _ caller) error {
	document, err := openAPIDocument()
	if err != nil {
		return err
	}
	return sendToBrowser(c, fiber.MIMEApplicationJSON, document)
}
