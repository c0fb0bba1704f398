package provider

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// lineEnvelope is the room that a line of results has beside its answer.
const lineEnvelope = 4 << 10

// LineReader takes the lines of a batch's results, one after another.
type LineReader interface {
	// Reserve is called before the next line grows to that many bytes. It may wait.
	Reserve(bytes int64) error
	// Take may keep the line. An error from it ends the reading.
	Take(BatchLine) error
}

// Results streams the results of a batch that has ended. A nil error means that the reader has had every line.
// BatchMissing means that it has had all that the provider still holds.
func (b *Batches) Results(ctx context.Context, batch RemoteBatch, reader LineReader) (missing error) {
	var paths []string
	if b.inline {
		// Not the batch's results_url, which could take the key to another host.
		paths = append(paths, b.path+"/"+batch.ID+"/results")
	}
	for _, file := range batch.Files {
		paths = append(paths, "/files/"+file+"/content")
	}
	for _, path := range paths {
		err := b.readResults(ctx, path, reader)
		if HasFault(err, BatchMissing) {
			missing = err
		} else if err != nil {
			return err
		}
	}
	return missing
}

func (b *Batches) readResults(ctx context.Context, path string, reader LineReader) error {
	const step = "send a batch's results"
	reply, err := b.open(ctx, batchCall{step: step, method: http.MethodGet, path: path})
	if err != nil {
		return err
	}
	defer reply.Close()
	lines := bufio.NewReaderSize(reply, 64<<10)
	for last := false; !last; {
		text, whole, err := nextLine(lines, b.client.maxBody+lineEnvelope, reader.Reserve)
		last = errors.Is(err, io.EOF)
		text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
		readable := !whole || rawjson.IsObject(text)
		// A last line that cannot be read was cut off, and taking it for missing would pay for it again.
		if err != nil && !last || last && len(text) > 0 && !readable {
			return b.noReply(step)
		} else if !readable {
			continue
		}
		line := readBatchLine(text)
		if !whole {
			line.Status, line.Body, line.TooLarge = http.StatusOK, nil, true
		}
		if err := reader.Take(line); err != nil {
			return err
		}
	}
	return nil
}

// nextLine returns a copy of the next line, or of as much as fits the limit.
func nextLine(from *bufio.Reader, limit int64, reserve func(int64) error) (text []byte, whole bool, err error) {
	whole = true
	for {
		piece, err := from.ReadSlice('\n')
		size := int64(len(text) + len(piece))
		whole = whole && (size <= limit || len(text) == 0)
		if whole {
			if err := reserve(size); err != nil {
				return nil, false, err
			}
			text = append(text, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return text, whole, err
		}
	}
}
