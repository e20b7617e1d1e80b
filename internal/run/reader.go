package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator"
)

// reader is a source's step. Having no input, it does all its work in Flush.
type reader struct {
	worker *Worker
	source int
	emit   func(connector.Batch) error
	// watermarker is nil if the source's watermark is not followed. mark is that of the span so far.
	watermarker *watermarker
	mark        int64
	// downstream is the error, if any, that a later step ended the read with.
	downstream error
}

func (r *reader) Process(context.Context, int, connector.Batch) error { return nil }

func (r *reader) Flush(ctx context.Context) error {
	w := r.worker
	source := w.graph.sources[r.source]
	offsets := connector.Offsets{}
	r.downstream = nil
	for _, span := range w.task.Reads[r.source].Spans {
		r.mark = operator.NoWatermark
		offset, err := source.Read(ctx, span, r)
		switch {
		case r.downstream != nil:
			return r.downstream
		case err != nil:
			return fmt.Errorf("read %s: %w", source.Table, err)
		case offset == nil:
			return errors.New("the connector of " + source.Table + " returned no offset")
		}
		offsets[span.Split] = offset
		w.report.see(r.source, span.Split, r.mark)
	}
	if w.report.Offsets == nil {
		w.report.Offsets = make([]connector.Offsets, len(w.graph.sources))
	}
	w.report.Offsets[r.source] = offsets
	return nil
}

func (r *reader) Emit(rows connector.Batch) error {
	report := &r.worker.report
	report.Counts.Read += int64(rows.Rows)
	if g := r.worker.graph; g.job.DeadLetters != nil {
		rows = withTable(rows, g.sources[r.source].Table)
	}
	// Finding a record may be slow, so only a batch of one record, as when hunting a rejected row, does.
	if r.worker.task.OneRecord && rows.Rows > 0 {
		if record, ok := rows.Origin.Of(0); ok {
			report.Sole = &record
		}
	}
	if r.watermarker != nil && rows.Rows > 0 {
		r.mark = max(r.mark, r.watermarker.highest(rows, r.worker.task.Now))
	}
	r.downstream = r.emit(rows)
	return r.downstream
}

func (r *reader) Reject(bad *connector.BadRecord) error {
	r.worker.report.Counts.Read++
	letter := commit.Letter{Record: bad.Record, Reason: bad.Err.Error(), Sink: r.worker.onlyInto}
	letter.Record.Table = r.worker.graph.sources[r.source].Table
	r.downstream = r.worker.post(r.worker.graph.judge(letter, atSource))
	return r.downstream
}
