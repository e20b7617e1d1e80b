package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/wording"
)

// Replay runs each job of a script, or only one, over the dead letters that it has not replayed yet.
// Of the other statements it carries out only those that create a table.
func (e *Engine) Replay(ctx context.Context, statements []sql.Statement, only string) error {
	if e.cluster != nil {
		return wrongUse("a replay runs in this process: leave out --spark")
	}
	s, err := e.survey(statements, only)
	if err != nil {
		return err
	}
	jobs := slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return j.planned.DeadLetters == nil })
	if len(jobs) == 0 {
		return errors.Join(wrongUse("no job keeps dead letters: the script, or --set, must give '%s' as it does for a run", settings.DeadLetterTable), s.close())
	}
	for _, j := range jobs {
		if err := s.replay(ctx, j); err != nil || ctx.Err() != nil {
			return err
		}
	}
	return nil
}

func (s *survey) replay(ctx context.Context, j *job) error {
	e := j.engine
	stored, err := commit.Inspect(ctx, j.protocol)
	if err == nil && stored.Batch == 0 {
		err = fmt.Errorf("job %q has committed nothing in %s, so it has no dead letters", stored.Job, stored.Home)
	}
	letters := slices.IndexFunc(j.protocol.Sinks, func(sink commit.Sink) bool { return sink.DeadLetters })
	if err == nil && letters < 0 {
		err = errors.New("the job also inserts into its dead-letter table, so its letters cannot be replayed")
	}
	if err != nil {
		return errors.Join(err, closeTables(j.protocol))
	}
	table := s.tables[j][j.protocol.Sinks[letters].Table]
	replay, err := run.NewReplay(j.planned, table.Connector, table.Table)
	if err != nil {
		return errors.Join(table.At.Wrap(err), closeTables(j.protocol))
	}
	for _, create := range s.creates {
		if _, used := s.tables[j][create.Table.Name]; used {
			if err := e.store.Create(ctx, create.Table, create.DDL); err != nil {
				return errors.Join(err, closeTables(j.protocol))
			}
		}
	}
	j.layOut(run.NewGraph(j.planned, nil))
	for i := range j.protocol.Sources {
		j.protocol.Sources[i].Detour = replay.Detour
	}
	if owner := ownerOf(stored.Owner); owner != nil && owner.Running != nil && *owner.Running {
		e.console.notice(fmt.Sprintf("the replay takes the job over from pid %d; start that again afterwards", owner.PID))
	}
	err = j.run(ctx)
	if n := replay.Passed(); n > 0 {
		e.console.notice(fmt.Sprintf("passed over %s whose replay_from is NULL, since a replay would repeat or reorder rows", wording.Plural(int64(n), "dead letter", "dead letters")))
	}
	return err
}
