package engine

import (
	"fmt"
	"log/slog"
)

// hearWarning says what a connector logs as the console says its own warnings.
func (c *console) hearWarning(_ slog.Level, text string, attrs []slog.Attr) error {
	var args []any
	for _, attr := range attrs {
		args = append(args, attr)
		text += fmt.Sprintf("; %s: %s", attr.Key, attr.Value.Resolve())
	}
	c.warn("warning", text, args...)
	return nil
}
