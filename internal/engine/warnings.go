package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
)

// warnings is a slog.Handler that says what connectors log as the console says its own warnings.
type warnings struct {
	console *console
	attrs   []slog.Attr
}

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (w warnings) WithGroup(string) slog.Handler { return w }

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.console, slices.Concat(w.attrs, attrs)}
}

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	record = record.Clone()
	record.AddAttrs(w.attrs...)
	var attrs []any
	for attr := range record.Attrs {
		attrs = append(attrs, attr)
		text += fmt.Sprintf("; %s: %s", attr.Key, attr.Value.Resolve())
	}
	w.console.warn("warning", text, attrs...)
	return nil
}
