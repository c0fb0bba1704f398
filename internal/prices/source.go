package prices

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// Latest holds the price list in force, which changes more often than the configuration that names it.
// A nil Latest has an empty list.
type Latest struct{ list atomic.Pointer[List] }

// List returns the list in force.
func (l *Latest) List() List {
	if l == nil || l.list.Load() == nil {
		return nil
	}
	return *l.list.Load()
}

// Set puts a list in force. It must not be changed afterwards.
func (l *Latest) Set(list List) { l.list.Store(&list) }

// readTimeout bounds the download of a list.
const readTimeout = time.Minute

// IsURL tells a list's URL from a file's path.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// Shown is a list's location without a URL's user and query, which can hold a token.
func Shown(location string) string {
	if !IsURL(location) {
		return location
	}
	u, err := url.Parse(location)
	if err != nil {
		return "a URL"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

// Read reads the list in a file or at a URL, and writes its text to copyTo. The error does not repeat the location.
func Read(ctx context.Context, location string, copyTo io.Writer) (List, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	text, err := open(ctx, location)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err
	} else if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failed.Err
	} else if err != nil {
		return nil, err
	}
	defer text.Close()
	return Parse(io.TeeReader(text, copyTo))
}

func open(ctx context.Context, location string) (io.ReadCloser, error) {
	if !IsURL(location) {
		if info, err := os.Stat(location); err == nil && !info.Mode().IsRegular() {
			return nil, errors.New("it is not a regular file") // opening a pipe could block for ever
		}
		return os.Open(location)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true // the next read is a day away
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode != http.StatusOK {
		reply.Body.Close()
		return nil, fmt.Errorf("its server answered with status %d", reply.StatusCode)
	}
	return reply.Body, nil
}
