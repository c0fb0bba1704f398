package batches

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
)

const maxFilename = 255

func (h *Handlers) UploadFile(c *web.Ctx, who access.Caller) error {
	if c.Encoding() != "" {
		return api.BadEncoding.Refuse("a file must be uploaded with no Content-Encoding")
	}
	limit := int64(c.Config.Batches.MaxFile)
	boundary := string(c.Request().Header.MultipartFormBoundary())
	switch {
	case c.Stopping:
		return web.ErrShuttingDown
	case boundary == "":
		return api.InvalidRequest.Refuse("a file is sent as multipart/form-data, with the fields purpose and file")
	case int64(c.Request().Header.ContentLength()) > limit+web.EnvelopeRoom:
		return fileTooLarge(limit)
	}
	if err := h.Jobs.AllowUpload(who.Tenant(), c.Request().Header.ContentLength()); err != nil {
		return err
	}
	if err := c.ReserveUpload(subjects.StreamingBytes); err != nil {
		return err
	}
	file := &subjects.File{ID: subjects.NewID("file"), Tenant: who.Tenant(), CreatedAt: time.Now().UTC()}
	file.ExpiresAt = file.CreatedAt.Add(c.Config.Batches.Retention)
	reserved := h.Jobs.Storage.Reserve(file.Tenant)
	defer reserved.Done()
	body := http.MaxBytesReader(nil, io.NopCloser(c.BodyStream()), limit+web.EnvelopeRoom)
	err := h.readForm(multipart.NewReader(body, boundary), file, reserved)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || file.Bytes > limit {
		err = fileTooLarge(limit)
	}
	if err != nil {
		_ = h.Bus.DeleteBlob(h.Stages.Running, file.Blob) // if this fails, the keeper finds it
		return err
	}
	_, _ = io.Copy(io.Discard, body) // what follows the last boundary, so that the connection stays usable
	err = h.Bus.CreateFile(h.Stages.Running, file)
	return c.JSONOrError(fileView(file), err)
}

func fileTooLarge(limit int64) error {
	return api.TooLarge.Refuse("the file is larger than batches.max_file, %d bytes", limit)
}

// readForm takes the fields in any order, and streams the file to storage as it arrives.
func (h *Handlers) readForm(form *multipart.Reader, file *subjects.File, reserved *jobs.Reservation) error {
	for {
		part, err := form.NextPart()
		switch {
		case err == io.EOF && file.Blob == "": //nolint:errorlint // a wrapped EOF is a form that was cut short
			return api.InvalidRequest.Refuse("the form has no file").About("file")
		case err == io.EOF: //nolint:errorlint // see above
			return checkPurpose(file.Purpose)
		case err != nil:
			return brokenForm(err)
		case part.FormName() != "file":
			err = readFormField(part, file)
		case file.Blob != "":
			err = api.InvalidRequest.Refuse("the form has more than one file").About("file")
		default:
			name := cmp.Or(part.FileName(), "batch.jsonl")
			file.Name = strings.ToValidUTF8(name[:min(len(name), maxFilename)], "")
			file.Blob, file.Bytes, err = h.Bus.PutBlob(h.Stages.Grace, subjects.Owner{ID: file.ID}, reserved.Meter(formContent{part}))
		}
		if err != nil {
			return err
		}
	}
}

// formContent makes a failed read the sender's mistake, and not one of storage.
type formContent struct{ io.Reader }

func (f formContent) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = brokenForm(err)
	}
	return n, err
}

func brokenForm(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || errors.Is(err, memory.ErrFull) {
		return err
	}
	return api.InvalidRequest.Refuse("the form is not valid multipart/form-data, or was cut short")
}

func readFormField(part *multipart.Part, file *subjects.File) error {
	value, err := io.ReadAll(io.LimitReader(formContent{part}, 64))
	if err != nil {
		return err
	}
	switch text := string(bytes.TrimSpace(value)); part.FormName() {
	case "purpose":
		file.Purpose = text
		return checkPurpose(text)
	case "expires_after[seconds]", "expires_after.seconds":
		seconds, err := strconv.ParseInt(text, 10, 32)
		if err != nil || seconds < 1 {
			return api.InvalidRequest.Refuse("expires_after must be a whole number of seconds above zero").About("expires_after")
		}
		file.ExpiresAt = file.CreatedAt.Add(min(time.Duration(seconds)*time.Second, file.ExpiresAt.Sub(file.CreatedAt)))
	}
	return nil
}

func checkPurpose(purpose string) error {
	if purpose != api.PurposeBatch {
		return api.InvalidRequest.Refuse("purpose must be %q: Sluice keeps files for batches alone", api.PurposeBatch).About("purpose")
	}
	return nil
}
