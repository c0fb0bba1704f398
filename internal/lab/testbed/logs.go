package testbed

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
)

// logsVariable names the folder in which failed tests leave their logs. keep-logs.sh sets it.
const logsVariable = "SLUICE_TEST_LOGS"

// logFolder holds one test's logs. They are written there from the start and removed if the test
// passes, because a panic or a timeout runs no cleanup that could copy them.
type logFolder struct {
	path  string
	files int
}

var (
	logFoldersMu sync.Mutex
	logFolders   = map[string]*logFolder{} // by test name
	unsafeInName = regexp.MustCompile(`[^\w.-]+`)
)

// keptLog returns the path for a new log that outlasts the test if that fails.
// It returns false if logs are not kept, or if t is not a test.
func keptLog(t TB, name string) (string, bool) {
	t.Helper()
	root := os.Getenv(logsVariable)
	test, isTest := t.(interface{ Name() string })
	if root == "" || !isTest {
		return "", false
	}
	logFoldersMu.Lock()
	defer logFoldersMu.Unlock()
	folder := logFolders[test.Name()]
	if folder == nil {
		path, err := os.MkdirTemp(root, fmt.Sprintf("%.150s-", unsafeInName.ReplaceAllString(test.Name(), "_")))
		Check(t, "make a folder for logs", err)
		folder = &logFolder{path: path}
		logFolders[test.Name()] = folder
		// This runs after the cleanups of all of the test's processes, any of which can fail it.
		t.Cleanup(func() {
			logFoldersMu.Lock()
			defer logFoldersMu.Unlock()
			delete(logFolders, test.Name())
			if !t.Failed() {
				Check(t, "remove the logs", os.RemoveAll(path))
			}
		})
	}
	folder.files++
	return filepath.Join(folder.path, fmt.Sprintf("%d-%s.log", folder.files, name)), true
}

// logRequests gives a server that runs in the test's own process a kept log, as a child process has.
func logRequests(t TB, handler http.Handler) http.Handler {
	t.Helper()
	path, kept := keptLog(t, "server")
	if !kept {
		return handler
	}
	file, err := os.Create(path)
	Check(t, "open a log", err)
	t.Cleanup(func() { file.Close() })
	log := slog.New(slog.NewTextHandler(file, nil))
	var requests atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, reply := requests.Add(1), &statusRecorder{ResponseWriter: w}
		log.Info("received", "request", number, "method", r.Method, "host", r.Host, "path", r.URL.Path)
		defer func() {
			log.Info("ended", "request", number, "status", reply.status, "caller_left", r.Context().Err() != nil)
		}()
		handler.ServeHTTP(reply, r)
	})
}

// statusRecorder notes a reply's status, which is 0 while nothing has been written.
type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}

func (s *statusRecorder) Write(data []byte) (int, error) {
	if s.status == 0 {
		s.status = http.StatusOK
	}
	return s.ResponseWriter.Write(data)
}

// Unwrap lets an http.ResponseController flush and hijack.
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }
