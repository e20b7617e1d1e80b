package ytsaurus

import (
	"context"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/proto"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

// requestBytes is the size past which rows go into another request.
const requestBytes = 1 << 20

// leastRemoteExcess is the size up to which an overloaded proxy is waited for, and the batch not blamed.
const leastRemoteExcess = 4 * leastBatchBytes

// requestBuffer has room for the row that passes requestBytes, unless that is a very wide one.
type requestBuffer [requestBytes + requestBytes/8]byte

// requestBuffers spares each batch the clearing of as much new memory as it writes.
var requestBuffers = sync.Pool{New: func() any { return new(requestBuffer) }}

// receipt tells the coordinator how the proxy took a writer's rows. The rows themselves are there already.
type receipt struct {
	Bytes int64 `pb:"1"`
	Slow  bool  `pb:"2"`
}

func sumReceipts(receipts []connector.Receipt) (sum receipt, err error) {
	for _, r := range receipts {
		var one receipt
		if err := proto.Unmarshal(r.Data, &one); err != nil {
			return sum, fmt.Errorf("the receipt for %s: %w", r.Sink.ID(), err)
		}
		sum = receipt{sum.Bytes + one.Bytes, sum.Slow || one.Slow}
	}
	return sum, nil
}

// writer encodes rows at once, and queues the requests for a goroutine that sends them as soon as
// there is a transaction. So the next batch is ready while the last one commits.
type writer struct {
	*sink
	layout
	attempt connector.Attempt
	request client.Changes
	written int64

	ctx    context.Context
	cancel context.CancelFunc
	// wake is nil until the sender runs, and closed after the last request.
	wake    chan struct{}
	queueMu sync.Mutex
	queue   []client.Changes
	// done is closed once the sender has set slow and err.
	done chan struct{}
	slow bool
	err  error
}

func (s *sink) NewWriter(ctx context.Context, attempt connector.Attempt) (connector.Writer, error) {
	l, err := s.layout(ctx)
	if err != nil {
		return nil, s.fail(err)
	}
	w := &writer{sink: s, layout: l, attempt: attempt, done: make(chan struct{})}
	w.request = client.Changes{Path: s.path, Names: types.Names(l.fields)}
	if l.keys == 0 {
		w.request.Names = append(w.request.Names, wire.TabletIndex)
	}
	w.ctx, w.cancel = context.WithCancel(ctx)
	return w, nil
}

func (w *writer) Write(_ context.Context, rows connector.Batch) (faults []connector.RowError, err error) {
	select {
	case <-w.done:
		return nil, w.fail(w.err)
	default:
	}
	columns := make([]arrow.Array, len(w.columns))
	for i, c := range w.columns {
		if c < 0 {
			columns[i] = column.AllNull(arrow.Null, rows.Rows)
		} else {
			columns[i] = rows.Columns[c]
		}
	}
	encoder, err := wire.NewEncoder(w.layout.fields, columns, w.Schema)
	if err != nil {
		return nil, w.fail(err)
	}
	tabletOf := w.tabletChooser(rows)
	for row := range rows.Rows {
		if w.request.Rowset == nil {
			buffer := requestBuffers.Get().(*requestBuffer)
			w.request.Rowset, w.request.Taken = wire.AppendCount(buffer[:0], 0), func() { requestBuffers.Put(buffer) }
		}
		if err := w.add(encoder, row, rows.Change(row), tabletOf); err != nil {
			faults = append(faults, connector.RowError{Row: row, Err: err})
		}
		if len(w.request.Rowset) >= requestBytes {
			w.flush()
		}
	}
	return faults, nil
}

// tabletChooser gives each worker one tablet unless the rows say otherwise, which keeps their order.
// The choice is nil where the server needs none.
func (w *writer) tabletChooser(rows connector.Batch) func(row int) int32 {
	own := int32(w.attempt.Worker % max(w.Tablets, 1))
	switch {
	case w.keys > 0, w.partition < 0 && w.Tablets == 1:
		return nil
	case w.partition < 0:
		return func(int) int32 { return own }
	}
	nulls, chosen := column.NullsOf(rows.Columns[w.partition]), column.Values[int32](rows.Columns[w.partition])
	return func(row int) int32 {
		if nulls.At(row) {
			return own
		}
		return chosen[row]
	}
}

func (w *writer) add(encoder *wire.Encoder, row int, change connector.Change, tabletOf func(int) int32) (err error) {
	r, kind, count := &w.request, byte(api.Write), len(w.columns)
	if change.Retracts() {
		kind, count = api.Delete, w.keys
	}
	start := len(r.Rowset)
	if r.Rowset, err = encoder.AppendRow(r.Rowset, row, count); err != nil {
		return err
	}
	if tabletOf != nil {
		tablet := tabletOf(row)
		if tablet < 0 || int(tablet) >= w.Tablets {
			r.Rowset = r.Rowset[:start]
			return fmt.Errorf("%s has no partition %d: it has %d", w.path, tablet, w.Tablets)
		}
		wire.SetCount(r.Rowset[start:], count+1)
		r.Rowset = wire.AppendValue(r.Rowset, count, wire.Int(int64(tablet)))
	}
	r.Kinds = append(r.Kinds, kind)
	return nil
}

func (w *writer) flush() {
	if len(w.request.Kinds) == 0 {
		return
	}
	wire.SetCount(w.request.Rowset, len(w.request.Kinds))
	w.written += int64(len(w.request.Rowset))
	w.queueMu.Lock()
	w.queue = append(w.queue, w.request)
	w.queueMu.Unlock()
	w.request.Rowset, w.request.Kinds = nil, nil
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
		go func() {
			defer close(w.done)
			w.err = w.deliver()
		}()
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// deliver writes into the batch's transaction, or under a weaker guarantee commits one of its own.
func (w *writer) deliver() error {
	c := w.clientOf(w.attempt.Worker)
	if w.delivery == connector.AtLeastOnce || w.delivery == connector.Idempotent {
		var own *client.Transaction
		err := c.Transact(w.ctx, func(t *client.Transaction) error {
			own = t
			return w.send(t)
		})
		w.slow = own != nil && own.Slow()
		return err
	}
	serialised, err := w.attempt.Handle(w.ctx)
	if err != nil {
		return err
	}
	handle, err := client.ParseHandle(serialised)
	if err != nil {
		return err
	}
	t, err := c.Attach(w.ctx, handle)
	if err != nil {
		return err
	}
	return w.send(t)
}

func (w *writer) send(t *client.Transaction) (err error) {
	var sent int64
	for more := true; more && err == nil; {
		select {
		case _, more = <-w.wake:
		case <-w.ctx.Done():
			return w.ctx.Err()
		}
		w.queueMu.Lock()
		requests := w.queue
		w.queue = nil
		w.queueMu.Unlock()
		for i := 0; i < len(requests) && err == nil; i++ {
			sent += int64(len(requests[i].Rowset))
			err, requests[i] = t.Modify(w.ctx, requests[i]), client.Changes{}
		}
	}
	if err, w.slow = t.Wait(), t.Slow(); client.Overloaded(err) {
		w.cluster.pace.exceeded(sent)
		// The coordinator sizes batches by its own pace, and learns of this only by the error.
		if w.attempt.Remote && sent > leastRemoteExcess {
			return connector.Mark(err, connector.ErrTooLarge)
		}
	}
	return err
}

func (w *writer) Finish(ctx context.Context) ([]byte, error) {
	defer w.cancel()
	defer context.AfterFunc(ctx, w.cancel)()
	if w.flush(); w.wake != nil {
		close(w.wake)
		<-w.done
	}
	return proto.Append(nil, receipt{w.written, w.slow}), w.fail(w.err)
}

func (w *writer) Discard() {
	if w.cancel(); w.wake != nil {
		<-w.done
	}
}
