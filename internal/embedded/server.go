// Package embedded runs a NATS server inside the process, for when no outside NATS is configured.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/config"
)

// StoreDir is the server's folder in the data directory.
const StoreDir = "nats"

const (
	// urlFile tells a backup where the server that holds the data directory listens.
	urlFile       = "nats.url"
	defaultListen = "127.0.0.1:4222"
	// startLimit allows for reading a large store after a crash.
	startLimit = 10 * time.Minute
)

// Server is a running NATS server with JetStream on disk.
type Server struct {
	// server is replaced by a restart.
	server  atomic.Pointer[server.Server]
	options *server.Options
	dataDir string
	log     *slog.Logger
	lock    *flock.Flock

	writeFailed, restarting atomic.Bool
	// stopping keeps a restart from undoing a stop.
	stopping sync.Mutex
	stopped  bool

	stopBackground context.CancelFunc
	background     sync.WaitGroup
	failed         chan error
}

// Start runs a server on the data directory, which only one process can hold.
func Start(cfg config.NATS, dataDir string, log *slog.Logger) (*Server, error) {
	return startWith(cfg, dataDir, log, (*os.File).Sync)
}

func startWith(cfg config.NATS, dataDir string, log *slog.Logger, syncFile func(*os.File) error) (*Server, error) {
	lock, err := lockDataDir(dataDir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{dataDir: dataDir, log: log, lock: lock, stopBackground: cancel, failed: make(chan error, 1)}
	if err := s.start(cfg, dataDir, log); err != nil {
		s.Close()
		return nil, err
	}
	if interval := cfg.Sync.Interval; interval < serverSyncInterval(cfg.Sync) {
		messages := flusher{storeDir: filepath.Join(dataDir, StoreDir), sync: syncFile}
		s.background.Go(func() {
			if err := messages.run(ctx, interval, log); err != nil {
				s.stop() // it must acknowledge nothing more
				s.failed <- err
			}
		})
	}
	s.background.Go(func() { s.restartAfterFailedWrites(ctx) })
	// This is only a warning: the server must start on a full disk, since it has to run to free space.
	if err := os.WriteFile(filepath.Join(dataDir, urlFile), []byte(s.URL()), 0o600); err != nil {
		log.Warn("sluice backup will not find this process", "error", err)
	}
	return s, nil
}

func (s *Server) start(cfg config.NATS, dataDir string, log *slog.Logger) error {
	options := &server.Options{
		ServerName: "sluice", NoSigs: true,
		JetStream: true, StoreDir: filepath.Join(dataDir, StoreDir),
		// By default the server fixes its limit from the free space at its start. The edge watches
		// the disk instead, and so notices when there is room again.
		JetStreamMaxStore: math.MaxInt64 / 4,
		SyncInterval:      serverSyncInterval(cfg.Sync), SyncAlways: cfg.Sync.Always,
		Username: cfg.User, Password: cfg.Password, Authorization: cfg.Token,
	}
	if err := chooseAddress(options, cfg.Listen, log); err != nil {
		return err
	}
	// The configuration's check saw only a host name, so check the address that it resolved to.
	if !options.DontListen && !net.ParseIP(options.Host).IsLoopback() && cfg.Password == "" && cfg.Token == "" {
		return fmt.Errorf("nats.listen: %s is beyond loopback, which needs nats.user and nats.password, or nats.token", cfg.Listen)
	}
	s.options = options
	err := s.run()
	// Another process can take the default port after chooseAddress has found it free.
	if err != nil && cfg.Listen == "" && !options.DontListen && s.server.Load() != nil && s.URL() == "" {
		s.shutDown()
		disableListening(options, log)
		err = s.run()
	}
	if err == nil && options.Port == server.RANDOM_PORT { // a restart must keep the address
		options.Port = s.server.Load().Addr().(*net.TCPAddr).Port
	}
	return err
}

func (s *Server) run() error {
	started, err := server.NewServer(s.options.Clone())
	if err != nil {
		return fmt.Errorf("set up the embedded NATS server: %w", err)
	}
	fatal := make(chan error, 1)
	started.SetLogger(logger{log: s.log, fatal: fatal, writeFailed: &s.writeFailed}, false, false)
	started.Start()
	s.server.Store(started)
	for deadline := time.Now().Add(startLimit); time.Now().Before(deadline); {
		select {
		case err := <-fatal:
			return fmt.Errorf("start the embedded NATS server: %w", err)
		default:
		}
		if started.ReadyForConnections(50 * time.Millisecond) {
			return nil
		}
	}
	return errors.New("the embedded NATS server did not start in time")
}

// Failed gives the reason if the server has had to stop.
func (s *Server) Failed() <-chan error { return s.failed }

// Option connects a client to the server without a socket.
func (s *Server) Option() nats.Option { return nats.InProcessServer(s) }

// InProcessConn implements nats.InProcessConnProvider, so that clients find the server again after a restart.
func (s *Server) InProcessConn() (net.Conn, error) {
	pipe, err := s.server.Load().InProcessConn()
	if err != nil {
		return nil, err
	}
	return newGatheringPipe(pipe), nil
}

// URL is where other processes reach the server, or empty if they cannot.
func (s *Server) URL() string {
	running := s.server.Load()
	if running.Addr() == nil {
		return ""
	}
	return running.ClientURL()
}

// Close stops the server once its data is on disk, and lets go of the data directory.
func (s *Server) Close() {
	s.stop()
	s.stopBackground()
	s.background.Wait()
	_ = s.lock.Unlock()
}

// stop shuts the server down for good.
func (s *Server) stop() {
	s.stopping.Lock()
	defer s.stopping.Unlock()
	s.stopped = true
	s.shutDown()
}

func (s *Server) shutDown() {
	if running := s.server.Load(); running != nil {
		running.Shutdown()
		running.WaitForShutdown()
	}
}
