package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/monitor"
	"github.com/pawl-sql/pawl/internal/web"
)

// The flags by which a process is watched.
const (
	httpFlag      = "http"
	logFormatFlag = "log-format"
)

// logFormat is the value of --log-format.
type logFormat string

func (f *logFormat) String() string { return string(*f) }
func (f *logFormat) Type() string   { return "FORMAT" }

func (f *logFormat) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	*f = logFormat(value)
	return nil
}

func addLogFormatFlag(root *cobra.Command) {
	format := logFormat("text")
	root.PersistentFlags().Var(&format, logFormatFlag, "write progress and errors in this `FORMAT`: text or json")
}

// jsonLog returns nil unless the command is to log as JSON.
func jsonLog(command *cobra.Command) *slog.Logger {
	if command.Flag(logFormatFlag).Value.String() != "json" {
		return nil
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, nil))
}

// announce tells the user something in the command's log format.
func announce(command *cobra.Command, event, text string, attrs ...any) {
	if log := jsonLog(command); log != nil {
		log.With("event", event).Info(text, attrs...)
	} else {
		fmt.Fprintln(os.Stderr, text)
	}
}

func withHTTPFlag(command *cobra.Command) *cobra.Command {
	command.Flags().String(httpFlag, "", "serve a status page, /metrics and /healthz at `HOST:PORT`; :PORT is loopback")
	return command
}

// watch makes a session log and serve as the command's flags ask, until stop is called.
func watch(command *cobra.Command, config *engine.Config) (stop func(), err error) {
	config.Log = jsonLog(command)
	address := command.Flag(httpFlag)
	if address == nil || address.Value.String() == "" {
		return func() {}, nil
	}
	config.Board = &monitor.Board{}
	server, err := web.Listen(address.Value.String(), config.Board, version())
	if err != nil {
		if err = fmt.Errorf("--%s %s: %w", httpFlag, address.Value, err); errors.Is(err, web.ErrBadAddress) {
			err = wrongUse{err}
		}
		return nil, err
	}
	announce(command, "listening", "status page: "+server.URL, "url", server.URL)
	return func() { server.Close() }, nil
}
