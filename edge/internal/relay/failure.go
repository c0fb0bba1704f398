package relay

import (
	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// Failure is the error for a job that ended without a reply that can be passed on.
func Failure(ending *subjects.Ending) *api.Refusal {
	if ending.Error == nil {
		return ErrErased
	}
	code, own := api.CodeNamed(ending.Error.Code)
	switch {
	case own:
	case ending.ProviderStatus >= fiber.StatusBadRequest:
		code = api.Code{Name: ending.Error.Code, Status: ending.ProviderStatus}
	case ending.Error.Code == "provider_timeout":
		code = api.Code{Name: ending.Error.Code, Status: fiber.StatusGatewayTimeout}
	default:
		code = api.Code{Name: ending.Error.Code, Status: fiber.StatusBadGateway}
	}
	return code.Refuse("%s", ending.Error.Message)
}

// ErrErased refuses to read an answer that was deleted.
var ErrErased = api.NoResult.Refuse("the job's answer was erased")

// isFinal reports whether an SDK should be told not to retry. Sluice has already retried a provider's
// failure, but a refusal for want of room or of NATS may well pass on another try.
func isFinal(ending *subjects.Ending) bool {
	if ending.Error == nil {
		return false
	}
	switch code, _ := api.CodeNamed(ending.Error.Code); code {
	case api.QueueFull, api.TenantQueueFull, api.NATSUnavailable, api.StorageFull, api.ShuttingDown:
		return false
	default:
		return true
	}
}
