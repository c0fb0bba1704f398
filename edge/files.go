package edge

import (
	"errors"
	"time"

	"github.com/gofiber/fiber/v2"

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

func (e *Edge) findFile(id string, who caller) (*subjects.File, error) {
	if !subjects.IsID("file", id) {
		return nil, errUnknownFile
	}
	file, err := e.Bus.File(e.living, id, who.scope)
	if errors.Is(err, subjects.ErrNotFound) || err == nil && time.Now().After(file.ExpiresAt) {
		return nil, errUnknownFile
	}
	return file, err
}

func (e *Edge) getFile(c *fiber.Ctx, who caller) error {
	file, err := e.findFile(c.Params("id"), who)
	if err != nil {
		return err
	}
	return c.JSON(fileView(file))
}

func (e *Edge) getFileContent(c *fiber.Ctx, who caller) error {
	file, err := e.findFile(c.Params("id"), who)
	if err != nil {
		return err
	}
	content, size, err := e.Bus.OpenBlob(e.holding, file.Blob)
	if errors.Is(err, subjects.ErrNotFound) {
		return errUnknownFile
	} else if err != nil {
		return err
	}
	c.Set(fiber.HeaderContentType, fiber.MIMEOctetStream)
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	return c.SendStream(content, int(size))
}

func (e *Edge) deleteFile(c *fiber.Ctx, who caller) error {
	file, err := e.findFile(c.Params("id"), who)
	if err == nil {
		err = e.Bus.DeleteFile(e.living, file)
	}
	if err != nil {
		return err
	}
	return c.JSON(api.Deleted{ID: file.ID, Object: "file", Deleted: true})
}

func (e *Edge) listFiles(c *fiber.Ctx, who caller) error {
	q := query{c: c}
	limit, purpose, scan := q.limit(10_000, 10_000), c.Query("purpose"), e.Bus.NewestFiles
	if order := c.Query("order", "desc"); order == "asc" {
		scan = e.Bus.OldestFiles
	} else if order != "desc" {
		q.refuse("order", "must be asc or desc")
	}
	after, err := new(subjects.File), q.err
	if id := c.Query("after"); id != "" && err == nil {
		after, err = e.findFile(id, who)
	}
	if err != nil {
		return asBadAfter(err, errUnknownFile)
	}
	return sendPage(c, scan(e.holding, who.scope, after.Order), limit, func(file *subjects.File) (string, api.File, error) {
		if purpose != "" && purpose != file.Purpose || time.Now().After(file.ExpiresAt) {
			return "", api.File{}, nil
		}
		return file.ID, fileView(file), nil
	})
}
