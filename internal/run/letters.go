package run

import (
	"context"
	"fmt"
	"strings"
	"unsafe"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/format/json"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/types"
)

// rejecter returns what turns the rows that fail at a step into dead letters.
func (w *Worker) rejecter(step int) func(connector.Batch, []connector.Field, []connector.RowError) error {
	return func(rows connector.Batch, fields []connector.Field, faults []connector.RowError) error {
		return w.rejectAt(step, rows, fields, faults)
	}
}

// reject is for rows that would only fail again, such as late ones.
func (w *Worker) reject(rows connector.Batch, fields []connector.Field, faults []connector.RowError) error {
	return w.rejectAt(nowhere, rows, fields, faults)
}

func (w *Worker) rejectAt(step int, rows connector.Batch, fields []connector.Field, faults []connector.RowError) error {
	for _, fault := range faults {
		record, known := rows.Origin.Of(fault.Row)
		if !known || record.Raw == nil {
			record.Raw = ShowRow(fields, rows, fault.Row)
		}
		if err := w.post(w.graph.judge(commit.Letter{Record: record, Reason: fault.Err.Error()}, step)); err != nil {
			return err
		}
	}
	return nil
}

// post keeps a letter for the stage that writes them, or stops the job if there is none to come.
func (w *Worker) post(letter commit.Letter) error {
	if w.graph.job.DeadLetters == nil {
		return letter.Stop()
	}
	if w.task.Stage >= w.graph.lettersStage {
		return fmt.Errorf("the dead-letter table cannot take a row: %s", letter.Reason)
	}
	w.letters = append(w.letters, letter)
	return w.hold(sizeOf(letter))
}

func sizeOf(l commit.Letter) int { return int(unsafe.Sizeof(l)) + len(l.Record.Raw) + len(l.Reason) }

// ShowRow renders a row as JSON, for a dead letter that has no source record.
func ShowRow(fields []connector.Field, rows connector.Batch, row int) []byte {
	encoder, err := json.DefaultEncoder(fields)
	if err != nil {
		return nil
	}
	encoder.Bind(rows)
	text, err := encoder.AppendRow(nil, row)
	if err != nil {
		// JSON cannot hold every value, and the row may have failed for just that reason.
		return fmt.Append(nil, rows.Slice(row, row+1).Columns)
	}
	return text
}

// letterFeed is the step that emits a worker's dead letters, as plan.DeadLetterFields.
type letterFeed struct {
	worker *Worker
	emit   func(connector.Batch) error
}

func (f *letterFeed) Process(context.Context, int, connector.Batch) error { return nil }

func (f *letterFeed) Flush(context.Context) error {
	w := f.worker
	w.report.Counts.DeadLetters += int64(len(w.letters))
	columns := column.NewBuilders(types.Forms(plan.DeadLetterFields))
	rows, size := 0, 0
	for i, letter := range w.letters {
		f.append(columns, letter)
		if rows, size = rows+1, size+sizeOf(letter); !operator.ChunkFull(rows, size) && i < len(w.letters)-1 {
			continue
		}
		if err := f.emit(connector.Batch{Columns: columns.Finish(), Rows: rows}); err != nil {
			return err
		}
		rows, size = 0, 0
	}
	w.letters = nil
	return nil
}

func (f *letterFeed) append(columns column.Builders, letter commit.Letter) {
	job, source, position, raw, reason, failedAt := columns[0], columns[1], columns[2], columns[3], columns[4], columns[5]
	job.AppendString(storable(f.worker.home.Job))
	if letter.Record.Split == "" {
		source.AppendNull()
		position.AppendNull()
	} else {
		source.AppendString(storable(letter.Record.Split))
		column.Append(position, letter.Record.Position)
	}
	raw.AppendBytes(letter.Record.Raw)
	reason.AppendString(storable(letter.Reason))
	column.Append(failedAt, f.worker.task.Now.UnixMilli()*1000)
	for i, table := range []string{letter.Record.Table, letter.Sink} {
		if replay := columns[6+i]; table == "" {
			replay.AppendNull()
		} else {
			replay.AppendString(table)
		}
	}
}

// storable makes text that any store takes: a reason often quotes the very bytes that were refused.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", `\0`)
}
