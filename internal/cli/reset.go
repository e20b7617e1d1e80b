package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/sql"
)

type resetFlags struct {
	engine.Reset
	toStart, toEnd, forget, yes bool
	toTime                      string
	toOffsets                   []string
}

func resetCommand() *cobra.Command {
	var f resetFlags
	command := scriptCommand(&cobra.Command{
		Use:   "reset JOB.sql",
		Short: "Move a job to an offset or a time, or forget it",
		Long: "Say what would be repeated or skipped, and what becomes of the job's state; ask; and then move the\n" +
			"job or forget it. A run that is going commits nothing more. No row is taken out of a sink.",
		Example: "  pawl reset job.sql --to-time '2026-03-02 09:00:00+01:00'\n  pawl reset job.sql --to-offset 0=1500 --to-offset 1=1320\n" +
			"  pawl reset job.sql --to-start --yes\n  pawl reset job.sql --forget",
	}, func(e *engine.Engine, statements []sql.Statement) error {
		if err := f.complete(); err != nil {
			return wrongUse{err}
		}
		// A signal ends the process at once, which is safe at any point.
		return e.Reset(context.Background(), statements, f.Reset)
	})
	flags := command.Flags()
	flags.BoolVar(&f.toStart, "to-start", false, "read all that the sources still hold again")
	flags.BoolVar(&f.toEnd, "to-end", false, "skip all that the sources hold now")
	flags.StringVar(&f.toTime, "to-time", "", "go on at the first record since `TIME`, or since a while ago such as 2h")
	flags.StringArrayVar(&f.toOffsets, "to-offset", nil, "go on at `[SPLIT=]OFFSET`, as pawl status shows them; may be repeated")
	flags.BoolVar(&f.forget, "forget", false, "delete the job's position and state")
	flags.StringVar(&f.Table, "table", "", "move only the source of this `NAME`")
	flags.StringVar(&f.State, "state", "", "whether to `keep|drop` the state of a job that is moved")
	flags.BoolVar(&f.yes, "yes", false, "do not ask")
	addJobFlag(command, &f.Job)
	return command
}

// complete fills in the request from the flags.
func (f *resetFlags) complete() error {
	chosen := 0
	for _, given := range []bool{f.toStart, f.toEnd, f.toTime != "", len(f.toOffsets) > 0, f.forget} {
		if given {
			chosen++
		}
	}
	switch {
	case chosen != 1:
		return errors.New("give one of --to-start, --to-end, --to-time, --to-offset and --forget")
	case f.State != "" && f.State != engine.KeepState && f.State != engine.DropState:
		return fmt.Errorf("--state %s: give keep or drop", f.State)
	case f.forget && f.Table+f.State != "":
		return errors.New("--forget is for a whole job with its state, and takes no --table or --state")
	case f.toStart, f.toEnd:
		f.Targets = []connector.Target{{End: f.toEnd}}
	case f.toTime != "":
		at, err := parseTime(f.toTime, time.Local)
		if ago, notDuration := time.ParseDuration(strings.TrimPrefix(f.toTime, "-")); notDuration == nil && ago > 0 {
			at = time.Now().Add(-ago)
		} else if err != nil {
			return fmt.Errorf("--to-time: %w, or as a while ago such as 90m", err)
		}
		f.Targets = []connector.Target{{Time: at}}
	}
	for _, text := range f.toOffsets {
		cut := strings.LastIndexByte(text, '=')
		if cut == len(text)-1 {
			return fmt.Errorf("--to-offset %q has no offset", text)
		}
		f.Targets = append(f.Targets, connector.Target{Split: text[:max(cut, 0)], Offset: text[cut+1:]})
	}
	f.Confirm = f.confirm
	return nil
}

// parseTime reads a date, perhaps with a time, and perhaps with an offset from UTC in place of zone.
func parseTime(text string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04Z07:00", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), zone); err == nil && at.Unix() >= 0 {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is no time since 1970; write it like '2026-03-02 09:00:00' or 2026-03-02T09:00:00Z", text)
}

func (f *resetFlags) confirm() error {
	if f.yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return wrongUse{errors.New("nothing was changed: there is no terminal to ask at, so add --yes to go ahead")}
	}
	fmt.Fprint(os.Stderr, "Go ahead? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
