package edge

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// declaredInput finds the job and the input that the path names.
func (e *Edge) declaredInput(c *fiber.Ctx, who caller) (entry, string, error) {
	found, err := e.lookUp(c.Params("id"), who.scope)
	name := segment(c, "name")
	if err == nil && (found.record == nil || !slices.Contains(found.record.Inputs, name)) {
		err = api.UnknownInput.Refuse("the job declares no input named %.80q", name).About(name[:min(len(name), 80)])
	}
	return found, name, err
}

// openInput finds a job that can take the input that the path names.
func (e *Edge) openInput(c *fiber.Ctx, who caller) (entry, string, error) {
	found, name, err := e.declaredInput(c, who)
	switch {
	case err != nil:
	case found.outcome != nil && (found.state.ReadyAt.IsZero() || found.record.Erased):
		err = api.WrongState.Refuse("the job is %s and takes no more inputs", found.status())
	case e.Bus.StorageLow():
		err = subjects.ErrFull
	}
	return found, name, err
}

// putInput refuses before it reads the body. If the job is erased during the upload, the keeper erases the input.
func (e *Edge) putInput(c *fiber.Ctx, who caller) error {
	found, name, err := e.openInput(c, who)
	if err != nil {
		return err
	}
	text, err := readBody(c, int64(e.Settings.Current().Jobs.MaxBody), e.Jobs.TooLarge)
	if err != nil {
		return err
	} else if !utf8.Valid(text) {
		return api.InvalidRequest.Refuse("the input %q is not UTF-8 text", name).About(name)
	}
	if err := e.Bus.StoreInput(e.living, found.record.ID, name, text); errors.Is(err, subjects.ErrConflict) {
		return api.InputConflict.Refuse("the input %q is already stored, with another text", name).About(name)
	} else if err != nil {
		return err
	}
	missing, err := e.Jobs.Release(e.living, found.record)
	if err != nil {
		return err
	}
	return c.JSON(api.InputsMissing{Missing: missing})
}

func (e *Edge) getInput(c *fiber.Ctx, who caller) error {
	found, name, err := e.declaredInput(c, who)
	if err != nil {
		return err
	}
	text, err := e.Bus.Input(e.living, found.record.ID, name)
	if errors.Is(err, subjects.ErrNotFound) {
		return api.NotFound.Refuse("the input %q is not stored", name)
	} else if err != nil {
		return err
	}
	c.Set(fiber.HeaderContentType, fiber.MIMETextPlainCharsetUTF8)
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	return c.Send(text)
}
