package reload

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
)

// pollInterval is how often a watched file is read. A change is taken after one to two intervals.
const pollInterval = 500 * time.Millisecond

// Run reloads at each signal, and at each change of a watched file, until ctx ends. Nothing is reloaded
// before started is closed: a signal that comes earlier is acted on then.
func (r *Reloader) Run(ctx context.Context, signals <-chan os.Signal, started <-chan struct{}) {
	path, log := r.options.Source.Path, r.options.Log
	var polls <-chan time.Time
	asked := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-started:
			started = nil
			if r.options.Watch {
				polls = time.Tick(pollInterval)
			}
			if asked {
				r.reload(read(path))
			}
		case <-signals:
			switch {
			case path == "":
				log.Warn("SIGHUP changes nothing: the process was started without --config")
			case started != nil:
				asked = true
				log.Info("SIGHUP: the configuration will be reloaded once the process has started")
			default:
				r.reload(read(path))
			}
		case <-polls:
			file := read(path)
			due := r.watcher.due(file)
			if due {
				r.reload(file)
			}
		}
	}
}

// content is the result of one read of the file.
type content struct {
	text string
	err  error
}

func (c content) equal(other content) bool {
	return c.text == other.text && fmt.Sprint(c.err) == fmt.Sprint(other.err)
}

// read opens the path anew, so it follows a symlink that was swapped and a file that was replaced.
func read(path string) content {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		// Opening a pipe could block for ever.
		return content{err: fmt.Errorf("%s is not a regular file, so it cannot be read again", path)}
	}
	text, err := config.ReadFile(path)
	return content{string(text), err}
}

// watcher decides which reads of a watched file lead to a reload.
type watcher struct {
	// tried is the content that was last loaded or refused, and previous that of the last poll.
	tried, previous content
}

// due takes one poll's content. It is true for new content that two polls in a row have found, so a
// file that is still being written is left alone.
func (w *watcher) due(file content) bool {
	steady := file.equal(w.previous)
	w.previous = file
	return steady && !file.equal(w.tried)
}
