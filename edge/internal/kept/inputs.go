package kept

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// declaredInput finds the job and the input that the path names.
func (h *Handlers) declaredInput(c *web.Ctx, who access.Caller) (entry, string, error) {
	found, err := h.lookUp(c.Params("id"), who.Scope)
	name := c.Segment("name")
	if err == nil && (found.record == nil || !slices.Contains(found.record.Inputs, name)) {
		err = api.UnknownInput.Refuse("the job declares no input named %.80q", name).About(name[:min(len(name), 80)])
	}
	return found, name, err
}

// openInput finds a job that can take the input that the path names.
func (h *Handlers) openInput(c *web.Ctx, who access.Caller) (entry, string, error) {
	found, name, err := h.declaredInput(c, who)
	switch {
	case err != nil:
	case !who.Models().Allows(found.record.Model): // or a key could write the prompt of another key's job
		err = h.Jobs.Scopes(who.Models(), found.record.Tenant).Check(found.record.Model)
	case found.outcome != nil && (found.state.ReadyAt.IsZero() || found.record.Erased):
		err = api.WrongState.Refuse("the job is %s and takes no more inputs", found.status())
	default:
		err = h.Jobs.Storage.Check(found.record.Tenant, int64(max(c.Request().Header.ContentLength(), 0)))
	}
	return found, name, err
}

// PutInput refuses before it reads the body. If the job is erased during the upload, the keeper erases the input.
func (h *Handlers) PutInput(c *web.Ctx, who access.Caller) error {
	found, name, err := h.openInput(c, who)
	if err != nil {
		return err
	}
	c.Tenant = found.record.Tenant
	text, err := c.ReadText(0)
	if err != nil {
		return err
	} else if !utf8.Valid(text) {
		return api.InvalidRequest.Refuse("the input %q is not UTF-8 text", name).About(name)
	}
	reserved := h.Jobs.Storage.Reserve(found.record.Tenant)
	defer reserved.Done()
	if err := reserved.Add(int64(len(text))); err != nil {
		return err
	}
	if err := h.Bus.StoreInput(h.Stages.Running, found.record.ID, name, text); errors.Is(err, subjects.ErrConflict) {
		return api.InputConflict.Refuse("the input %q is already stored, with another text", name).About(name)
	} else if err != nil {
		return err
	}
	c.ReleaseBody()
	missing, err := h.Jobs.QueueIfComplete(h.Stages.Running, found.record)
	return c.JSONOrError(api.InputsMissing{Missing: missing}, err)
}

func (h *Handlers) GetInput(c *web.Ctx, who access.Caller) error {
	found, name, err := h.declaredInput(c, who)
	if err != nil {
		return err
	}
	text, err := h.Bus.OpenInput(h.Stages.Running, found.record.ID, name)
	if errors.Is(err, subjects.ErrNotFound) {
		return api.NotFound.Refuse("the input %q is not stored", name)
	} else if err != nil {
		return err
	}
	c.Set(fiber.HeaderContentType, fiber.MIMETextPlainCharsetUTF8)
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	c.Tenant = found.record.Tenant
	return c.SendContent(text)
}
