package jobs

import (
	"errors"
	"net/http"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// Explain turns any error into a refusal that is safe to show a caller. Internal error texts are left out.
func Explain(err error) *api.Refusal {
	if refusal, ok := errors.AsType[*api.Refusal](asRefusal(err)); ok {
		return refusal
	}
	switch {
	case errors.Is(err, subjects.ErrFull), errors.Is(err, subjects.ErrNoRoom):
		return api.StorageFull.Refuse("Sluice's storage is full, so it takes no new work; accepted work is safe")
	case errors.Is(err, memory.ErrFull):
		return api.MemoryFull.Refuse("Sluice has no room for this body within memory.max_bodies; try again shortly")
	case errors.Is(err, subjects.ErrNewerFormat):
		return api.NewerFormat.Refuse("this was stored by a newer release of Sluice than the one that answered")
	case errors.Is(err, subjects.ErrNoWorkers):
		return api.NoWorkers.Refuse("no worker is running")
	case errors.Is(err, subjects.ErrUnavailable):
		return api.NATSUnavailable.Refuse("Sluice cannot reach its queue; try again shortly")
	default:
		return api.Internal.Refuse("something went wrong in Sluice; its log says what")
	}
}

// asRefusal turns a mistake that package wire found into a refusal.
func asRefusal(err error) error {
	if mistake, ok := errors.AsType[*wire.RequestError](err); ok {
		return api.Code{Name: mistake.Code, Status: http.StatusBadRequest}.Refuse("%s", mistake.Message).About(mistake.Param)
	}
	return err
}
