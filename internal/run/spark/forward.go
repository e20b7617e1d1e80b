package spark

import (
	"log/slog"

	"github.com/pawl-sql/pawl/internal/warnings"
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

// farLog passes a host's warnings to the driver's log.
func farLog(driver *link) *slog.Logger {
	return warnings.Logger(func(level slog.Level, message string, attrs []slog.Attr) error {
		line := logLine{Level: level, Message: message}
		for _, attr := range attrs {
			line.Attrs = append(line.Attrs, attr.Key, attr.Value.Resolve().String())
		}
		return tell(driver.ctx, driver, line)
	})
}
