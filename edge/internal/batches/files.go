package batches

import (
	"errors"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

func fileView(file *subjects.File) api.File {
	return api.File{
		ID: file.ID, Object: "file", Bytes: file.Bytes, CreatedAt: file.CreatedAt.Unix(), ExpiresAt: file.ExpiresAt.Unix(),
		Filename: file.Name, Purpose: file.Purpose, Status: "processed",
	}
}

var errUnknownFile = api.NotFound.Refuse("there is no such file; it may have expired")

func (h *Handlers) findFile(id string, who access.Caller) (*subjects.File, error) {
	if !subjects.IsID("file", id) {
		return nil, errUnknownFile
	}
	file, err := h.Bus.File(h.Stages.Running, id, who.Scope)
	if errors.Is(err, subjects.ErrNotFound) || err == nil && time.Now().After(file.ExpiresAt) {
		return nil, errUnknownFile
	}
	return file, err
}

func (h *Handlers) GetFile(c *web.Ctx, who access.Caller) error {
	file, err := h.findFile(c.Params("id"), who)
	if err != nil {
		return err
	}
	return c.JSON(fileView(file))
}

func (h *Handlers) GetFileContent(c *web.Ctx, who access.Caller) error {
	file, err := h.findFile(c.Params("id"), who)
	if err != nil {
		return err
	}
	content, err := h.Bus.OpenBody(h.Stages.Grace, subjects.Payload{Blob: file.Blob})
	if errors.Is(err, subjects.ErrNotFound) {
		return errUnknownFile
	} else if err != nil {
		return err
	}
	c.Set(fiber.HeaderContentType, fiber.MIMEOctetStream)
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	return c.SendContent(content)
}

func (h *Handlers) DeleteFile(c *web.Ctx, who access.Caller) error {
	file, err := h.findFile(c.Params("id"), who)
	if err != nil {
		return err
	}
	err = h.Bus.DeleteFile(h.Stages.Running, file)
	return c.JSONOrError(api.Deleted{ID: file.ID, Object: "file", Deleted: true}, err)
}

func (h *Handlers) ListFiles(c *web.Ctx, who access.Caller) error {
	q := c.NewQuery()
	limit, purpose, scan := q.Limit(10_000, 10_000), c.Query("purpose"), h.Bus.NewestFiles
	if order := c.Query("order", "desc"); order == "asc" {
		scan = h.Bus.OldestFiles
	} else if order != "desc" {
		q.Refuse("order", "must be asc or desc")
	}
	after, err := new(subjects.File), q.Err()
	if id := c.Query("after"); id != "" && err == nil {
		after, err = h.findFile(id, who)
	}
	if err != nil {
		return web.AsBadAfter(err, errUnknownFile)
	}
	return web.SendPage(c, scan(c.WhileConnected(h.Stages.Grace), who.Scope, after.Order), limit, func(file *subjects.File) (string, api.File, error) {
		if purpose != "" && purpose != file.Purpose || time.Now().After(file.ExpiresAt) {
			return "", api.File{}, nil
		}
		return file.ID, fileView(file), nil
	})
}
