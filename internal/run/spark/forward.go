package spark

import (
	"context"
	"log/slog"
	"slices"
)

// printer writes to the driver's standard output or error.
type printer struct {
	driver *link
	stderr bool
}

func (p printer) Write(text []byte) (int, error) {
	if err := tell(p.driver.ctx, p.driver, printText{text, p.stderr}); err != nil {
		return 0, err
	}
	return len(text), nil
}

// farLog is a slog.Handler that passes a host's warnings to the driver's log.
type farLog struct {
	driver *link
	attrs  []slog.Attr
}

func (farLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (l farLog) WithGroup(string) slog.Handler { return l }

func (l farLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return farLog{l.driver, slices.Concat(l.attrs, attrs)}
}

func (l farLog) Handle(_ context.Context, record slog.Record) error {
	line := logLine{Level: record.Level, Message: record.Message}
	for _, attr := range slices.AppendSeq(slices.Clip(l.attrs), record.Attrs) {
		line.Attrs = append(line.Attrs, attr.Key, attr.Value.Resolve().String())
	}
	return tell(l.driver.ctx, l.driver, line)
}
