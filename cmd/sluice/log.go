package main

import (
	"io"
	"log/slog"

	"github.com/sluice-llm/sluice/internal/config"
)

// logLevel follows the configuration in force.
type logLevel struct{ settings *config.Live }

func (l logLevel) Level() slog.Level {
	switch l.settings.Current().Log.Level {
	case "debug":
		return slog.LevelDebug
	case "warn":
		return slog.LevelWarn
	case "error":
		return slog.LevelError
	}
	return slog.LevelInfo
}

func newLogger(settings *config.Live, out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevel{settings}}
	if settings.Current().Log.Format == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
