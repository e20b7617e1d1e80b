// Package warnings catches what connectors log with log/slog.
package warnings

import (
	"context"
	"log/slog"
	"slices"
)

// Hearer takes a warning or an error, with all its attributes.
type Hearer func(level slog.Level, message string, attrs []slog.Attr) error

// Logger returns a logger that passes warnings and errors to hear, and drops the rest.
func Logger(hear Hearer) *slog.Logger { return slog.New(handler{hear: hear}) }

type handler struct {
	hear  Hearer
	attrs []slog.Attr
}

func (handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (h handler) WithGroup(string) slog.Handler { return h }

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.hear, slices.Concat(h.attrs, attrs)}
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	return h.hear(record.Level, record.Message, slices.AppendSeq(slices.Clip(h.attrs), record.Attrs))
}
