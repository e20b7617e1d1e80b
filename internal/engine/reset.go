package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/suggest"
	"github.com/pawl-sql/pawl/internal/wording"
)

// The choices for the state of a job that is moved.
const (
	KeepState = "keep"
	DropState = "drop"
)

const leaveLetters = "To leave them behind, give '" + settings.DeadLetterTable + "' a new table."

// Reset is what pawl reset is asked to do.
type Reset struct {
	// Job and Table, if set, choose one of a script's jobs and one of its sources.
	Job, Table string
	// Targets are applied in order. With none, the job is forgotten.
	Targets []connector.Target
	// State is KeepState, DropState, or empty for what the move implies.
	State string
	// Confirm is called once what will happen has been printed. An error from it changes nothing.
	Confirm func() error
}

// Reset moves or forgets one job of a script.
func (e *Engine) Reset(ctx context.Context, statements []sql.Statement, r Reset) (err error) {
	s, err := e.survey(statements, r.Job)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	j := s.jobs[0]
	if len(s.jobs) > 1 {
		return wrongUse("the script has %d jobs; choose one by its name or a table that it writes, as in --job %s", len(s.jobs), j.sinkNames()[0])
	}
	stored, err := commit.Inspect(ctx, j.protocol)
	if len(r.Targets) == 0 {
		return e.forget(ctx, j, stored, err, r)
	}
	if err != nil {
		return err
	}
	if stored.Batch == 0 {
		return fmt.Errorf("job %q has committed nothing in %s, so it has no position to move; 'scan.startup.mode' says where a new job starts", stored.Job, stored.Home)
	}
	_, effects, err := r.choose(ctx, j, stored)
	if err != nil {
		return err
	}
	e.announce("This moves", stored, effects)
	if err := r.Confirm(); err != nil {
		return err
	}
	// A run may have gone on meanwhile, so the choice is made again once it is fenced.
	err = commit.Move(ctx, j.protocol, func(stored commit.Stored) (commit.Destination, error) {
		to, _, err := r.choose(ctx, j, stored)
		return to, err
	})
	if err == nil {
		fmt.Fprintln(e.console.stdout(), "Moved. Run the script to go on from there.")
	}
	return err
}

func (e *Engine) announce(what string, stored commit.Stored, effects []string) {
	if owner := ownerOf(stored.Owner); owner != nil && (owner.Running == nil || *owner.Running) {
		effects = append(effects, fmt.Sprintf("The last run (%s) commits nothing more, and exits at its next batch.", owner))
	}
	fmt.Fprintf(e.console.stdout(), "%s job %q in %s:\n  %s\n", what, stored.Job, stored.Home, strings.Join(effects, "\n  "))
}

// forget goes on even if the checkpoint is one that a run refuses, which is a reason to forget it.
func (e *Engine) forget(ctx context.Context, j *job, stored commit.Stored, refusal error, r Reset) error {
	if errors.Is(refusal, connector.ErrTransient) || ctx.Err() != nil {
		return refusal
	}
	effects := []string{
		"Its position and its state are deleted. The next run starts as a new job does, or at its consumer if it has one.",
		fmt.Sprintf("The rows in %s stay, so whatever is read again is written again.", strings.Join(j.sinkNames(), ", ")),
	}
	if j.planned.DeadLetters != nil {
		effects = append(effects, "Its dead letters stay, and a later replay takes them all, even those replayed before. "+leaveLetters)
	}
	switch {
	case refusal != nil:
		effects = append(effects, "A run of this script refuses what is stored: "+refusal.Error())
	case stored.Batch == 0:
		fmt.Fprintf(e.console.stdout(), "Job %q has committed nothing in %s, so there is nothing to forget.\n", stored.Job, stored.Home)
		return nil
	case len(stored.Outbox) > 0:
		effects = append(effects, fmt.Sprintf("Committed rows that have not yet reached %s are delivered first.", strings.Join(stored.Outbox, ", ")))
	}
	e.announce("This forgets", stored, effects)
	if err := r.Confirm(); err != nil {
		return err
	}
	err := commit.StartOver(ctx, j.protocol)
	if err == nil {
		fmt.Fprintln(e.console.stdout(), "Forgotten.")
	}
	return err
}

// choose returns where the job goes, and what that does in words.
func (r Reset) choose(ctx context.Context, j *job, stored commit.Stored) (to commit.Destination, effects []string, err error) {
	sources := j.protocol.Sources
	var tables []string
	for _, source := range sources {
		tables = append(tables, source.Table)
	}
	if r.Table != "" && !slices.Contains(tables, r.Table) {
		return to, nil, wrongUse("the job has no source %q; its sources are %s", r.Table, strings.Join(tables, ", "))
	}
	if r.Table == "" && len(sources) > 1 && r.Targets[0].Offset != "" {
		return to, nil, wrongUse("the job reads %s; say with --table whose offset it is", strings.Join(tables, ", "))
	}
	to.Offsets = make([]connector.Offsets, len(sources))
	var all shift
	for i, source := range sources {
		if r.Table != "" && r.Table != source.Table {
			continue
		}
		if to.Offsets[i], err = r.seek(ctx, source, stored.Offsets[i], &all); err != nil {
			return to, nil, fmt.Errorf("table %s: %w", source.Table, err)
		}
		if _, consumes := source.Source.(connector.Consumer); consumes {
			all.lines = append(all.lines, source.Table+": its consumer, if it has one, moves with it")
		}
	}
	effects = all.lines
	if all.repeats {
		effects = append(effects, fmt.Sprintf("What is read again is written again to %s: a table with a primary key replaces its rows, and any other gets them twice.", strings.Join(j.sinkNames(), ", ")))
	}
	if all.repeats && j.planned.DeadLetters != nil {
		effects = append(effects, "Dead letters not yet replayed stay, and a later replay repeats those whose records are read again. "+leaveLetters)
	}
	if all.skips {
		effects = append(effects, "What is skipped is never written, and becomes no dead letter.")
	}
	state, err := run.StateOf(stored.Progress)
	if to.Progress = stored.Progress; err != nil || len(state.Operators) == 0 {
		return to, effects, err
	}
	operators, whole := strings.Join(state.Operators, ", "), r.Targets[0] == (connector.Target{}) && (r.Table == "" || len(sources) == 1)
	switch {
	case r.State == DropState, r.State == "" && whole:
		to.Progress, err = run.WithoutState(stored.Progress)
		return to, append(effects, fmt.Sprintf("The state (%s) and the watermark are dropped: results start from nothing at the new position.", operators)), err
	case r.State == "" && all.repeats:
		return to, nil, wrongUse("the job keeps state (%s), which cannot be taken back to an earlier position. Choose:\n"+
			"  --state drop   results start from nothing at the new position\n"+
			"  --state keep   what is read again counts twice, or is late for its window", operators)
	case all.repeats:
		return to, append(effects, fmt.Sprintf("The state (%s) is kept: what is read again counts twice, or is late for its window.", operators)), nil
	}
	return to, append(effects, fmt.Sprintf("The state (%s) is kept.", operators)), nil
}

// shift is what a move does.
type shift struct {
	lines          []string
	repeats, skips bool
}

func (r Reset) seek(ctx context.Context, source commit.Source, at connector.Offsets, total *shift) (connector.Offsets, error) {
	before, err := standingsOf(ctx, source, at)
	if errors.Is(err, errors.ErrUnsupported) {
		if r.Targets[0] != (connector.Target{}) {
			return nil, wrongUse("it has no offsets or times to choose from, and can only be read again with --to-start; --table moves another table alone")
		}
		total.lines, total.repeats = append(total.lines, source.Table+": all of it is read again"), true
		return connector.Offsets{}, nil
	} else if err != nil {
		return nil, err
	}
	seeker := source.Source.(connector.Seeker)
	for _, target := range r.Targets {
		if target.Offset != "" {
			if target.Split, err = findSplit(target.Split, before); err != nil {
				return nil, err
			}
		}
		if at, err = seeker.Seek(ctx, at, target); err != nil {
			return nil, err
		}
	}
	after, err := seeker.Standings(ctx, at)
	total.add(source.Table, before, after)
	return at, err
}

// findSplit takes a split's name, its number, or nothing if there is only one.
func findSplit(given string, standings []connector.Standing) (string, error) {
	var names, matches []string
	for _, s := range standings {
		if s.Split == given {
			return given, nil
		}
		if names = append(names, s.Split); given == "" || strings.HasSuffix(s.Split, "partition "+given) {
			matches = append(matches, s.Split)
		}
	}
	listed := strings.Join(names[:min(len(names), shownSplits)], ", ")
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return "", wrongUse("say which split the offset is in, as in --to-offset '%s=OFFSET'; it has %s", matches[0], listed)
	case suggest.DidYouMean(given, names) != "":
		return "", wrongUse("it has no split %q%s", given, suggest.DidYouMean(given, names))
	}
	return "", wrongUse("it has no split %q; it has %s", given, listed)
}

func (s *shift) add(table string, before, after []connector.Standing) {
	old := map[string]connector.Standing{}
	for _, standing := range before {
		old[standing.Split] = standing
	}
	moved := 0
	for _, now := range after {
		was, known := old[now.Split]
		if !known || was.Next == now.Next {
			continue
		}
		// Numbers tell exactly. The lag may have grown between the two looks.
		back := now.Behind - was.Behind
		from, notNumber := strconv.ParseInt(was.Next, 10, 64)
		if to, err := strconv.ParseInt(now.Next, 10, 64); err == nil && notNumber == nil {
			back = from - to
		}
		s.repeats, s.skips = s.repeats || back > 0, s.skips || back < 0
		fate := "read again: " + amount(back, now.Unit)
		if back < 0 {
			fate = "skipped: " + amount(-back, now.Unit)
		}
		if moved++; moved <= shownSplits {
			s.lines = append(s.lines, fmt.Sprintf("%s, %s: from %s to %s; %s", table, plainly(now.Split), was.Next, now.Next, fate))
		}
	}
	if moved == 0 {
		s.lines = append(s.lines, table+": it is there already")
	} else if moved > shownSplits {
		s.lines = append(s.lines, fmt.Sprintf("%s: and %s more", table, wording.Grouped(int64(moved-shownSplits))))
	}
}
