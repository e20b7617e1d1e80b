package aggregate

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
)

var errSavedForm = errors.New("the stored state of an aggregate is damaged or has another form")

// Options say how Accumulators are used. Both change what Save writes.
type Options struct {
	// Retracts is set if rows may be taken back.
	Retracts bool
	// Sets, if not nil, holds the values behind DISTINCT and behind a MIN or MAX with retractions,
	// so that a batch costs what it changed however many there are. Save then leaves them out:
	// Merge is only for loading a slot from its own state, and Drop must end a group.
	Sets *state.Table
	// Owner goes with Sets. It returns the shard of a slot and its key, of which no other is a prefix.
	Owner func(slot int32) (state.Shard, []byte)
}

// Accumulators computes some calls for many groups. Each group has a numbered slot.
type Accumulators struct {
	calls   []Call
	options Options
	each    []accumulator
	sets    []*storedBag
	// rows counts each slot's rows; without retractions only up to 1.
	rows []int64

	batch Rows
	// Scratch space.
	identity, live, liveSlots, picked, pickedSlots []int32
	one                                            [2]int32
	update                                         update
	reader                                         reader
}

// accumulator computes one call.
type accumulator interface {
	// resize drops slots or adds empty ones.
	resize(slots int)
	clear(slot int32)
	add(u *update)
	// save appends a stored form that merge can find the end of.
	save(dst []byte, slot int32) []byte
	merge(slot int32, r *reader)
	result(b *column.Builder, slot int32) error
}

// opening is what a function needs to make its accumulator.
type opening struct {
	retracts bool
	newBag   func() bag
}

// arguments are the inputs of one call in one batch.
type arguments struct {
	columns []arrow.Array
	filter  arrow.Array
	rows    int
	// nulls holds those of the required columns that have any.
	nulls []column.Nulls
	// encoding is made when it is first needed.
	encoding column.Strings
	encoded  bool
}

func (a *arguments) encode() column.Strings {
	if !a.encoded {
		a.encoding, a.encoded = column.EncodeRows(a.encoding, a.columns, a.rows), true
	}
	return a.encoding
}

// update gives row rows[i] to slot slots[i], or takes it back.
type update struct {
	*arguments
	rows, slots []int32
	changes     []connector.Change
	// all is the sign of every row, if changes is nil.
	all int64
}

func (u *update) sign(row int32) int64 {
	if u.changes == nil {
		return u.all
	}
	if u.changes[row].Retracts() {
		return -1
	}
	return 1
}

// NewAccumulators returns accumulators with no slots.
func NewAccumulators(calls []Call, options Options) *Accumulators {
	a := &Accumulators{calls: calls, options: options}
	o := &opening{options.Retracts, func() bag {
		if options.Sets == nil {
			return &memoryBag{}
		}
		set := &storedBag{table: options.Sets, owner: options.Owner, number: uint64(len(a.sets)), counts: options.Retracts}
		a.sets = append(a.sets, set)
		return set
	}}
	for _, c := range calls {
		each := c.open(o)
		if c.distinct {
			each = newDistinct(each, o.newBag(), c.params, options)
		}
		a.each = append(a.each, each)
	}
	return a
}

// Resize sets the number of slots. New ones are empty. Resize(0) frees all for reuse.
func (a *Accumulators) Resize(slots int) {
	a.rows = resize(a.rows, slots)
	for _, each := range a.each {
		each.resize(slots)
	}
}

// Clear empties a slot.
func (a *Accumulators) Clear(slot int32) {
	a.rows[slot] = 0
	for _, each := range a.each {
		each.clear(slot)
	}
}

// Drop deletes what a slot keeps in Options.Sets. Take its result first.
func (a *Accumulators) Drop(slot int32) {
	if len(a.sets) > 0 {
		_, key := a.options.Owner(slot)
		for e := range a.options.Sets.Prefix(key) {
			a.options.Sets.Delete(e.Key)
		}
	}
}

// Empty reports whether a slot has no rows, or all were taken back.
func (a *Accumulators) Empty(slot int32) bool { return a.rows[slot] <= 0 }

// Rows is a batch made ready for AddRow and RetractRow.
type Rows struct{ calls []arguments }

// Prepare readies a batch whose rows are to be added one at a time.
func (a *Accumulators) Prepare(batch operator.Batch) *Rows {
	rows := &Rows{}
	a.prepare(rows, batch)
	return rows
}

func (a *Accumulators) prepare(into *Rows, batch operator.Batch) {
	if into.calls == nil {
		into.calls = make([]arguments, len(a.calls))
	}
	for i, c := range a.calls {
		args := &into.calls[i]
		args.columns, args.rows, args.encoded = batch.Pick(c.Args[:len(c.params)]), batch.Rows, false
		if c.filtered {
			args.filter = batch.Columns[c.Args[len(c.params)]]
		}
		args.nulls = args.nulls[:0]
		for _, arg := range c.required {
			if nulls := column.NullsOf(args.columns[arg]); nulls.Any() {
				args.nulls = append(args.nulls, nulls)
			}
		}
	}
}

// Add gives each row i to slots[i] in order, or takes it back if its change says so. It skips a
// row whose slot is negative and, as Flink does, a retraction from an empty slot.
func (a *Accumulators) Add(slots []int32, batch operator.Batch) {
	a.prepare(&a.batch, batch)
	for len(a.identity) < batch.Rows {
		a.identity = append(a.identity, int32(len(a.identity)))
	}
	a.apply(&a.batch, a.identity[:batch.Rows], slots, batch.Changes, 1)
}

// AddRow gives one row to a slot, whatever its change.
func (a *Accumulators) AddRow(slot int32, rows *Rows, row int) {
	a.one = [2]int32{int32(row), slot}
	a.apply(rows, a.one[:1], a.one[1:], nil, 1)
}

// RetractRow takes one row back from a slot. It needs Options.Retracts.
func (a *Accumulators) RetractRow(slot int32, rows *Rows, row int) {
	a.one = [2]int32{int32(row), slot}
	a.apply(rows, a.one[:1], a.one[1:], nil, -1)
}

func (a *Accumulators) apply(batch *Rows, rows, slots []int32, changes []connector.Change, all int64) {
	u := &a.update
	u.changes, u.all = changes, all
	live, liveSlots := a.live[:0], a.liveSlots[:0]
	for i, row := range rows {
		if slot, sign := slots[i], u.sign(row); slot >= 0 && a.rows[slot]+sign >= 0 {
			a.rows[slot] += sign
			live, liveSlots = append(live, row), append(liveSlots, slot)
		}
	}
	a.live, a.liveSlots = live, liveSlots
	for i, c := range a.calls {
		u.arguments, u.rows, u.slots = &batch.calls[i], live, liveSlots
		if c.filtered {
			passes, _ := u.filter.(*array.Boolean) // a bare NULL passes nothing
			a.keep(func(row int) bool { return passes != nil && passes.IsValid(row) && passes.Value(row) })
		}
		for _, nulls := range u.nulls {
			a.keep(func(row int) bool { return !nulls.At(row) })
		}
		if len(u.rows) > 0 {
			a.each[i].add(u)
		}
	}
}

// keep narrows the update to some of its rows.
func (a *Accumulators) keep(wanted func(row int) bool) {
	u, rows, slots := &a.update, a.picked[:0], a.pickedSlots[:0]
	for i, row := range u.rows {
		if wanted(int(row)) {
			rows, slots = append(rows, row), append(slots, u.slots[i])
		}
	}
	a.picked, a.pickedSlots, u.rows, u.slots = rows, slots, rows, slots
}

// Save appends a slot's state to dst. It is a stored format.
func (a *Accumulators) Save(dst []byte, slot int32) []byte {
	rows := a.rows[slot]
	if !a.options.Retracts {
		rows = min(rows, 1)
	}
	dst = binary.AppendVarint(dst, rows)
	for _, each := range a.each {
		dst = each.save(dst, slot)
	}
	return dst
}

// Merge adds what Save wrote to a slot, as rows that follow the slot's own. To load a slot, merge
// into an empty one. It keeps no part of saved.
func (a *Accumulators) Merge(slot int32, saved []byte) error {
	r := &a.reader
	*r = reader{rest: saved}
	a.rows[slot] += r.int()
	for _, each := range a.each {
		each.merge(slot, r)
	}
	if r.bad || len(r.rest) > 0 {
		return errSavedForm
	}
	return nil
}

// NewResults returns a builder for each call's result.
func (a *Accumulators) NewResults() column.Builders {
	builders := make(column.Builders, len(a.calls))
	for i, c := range a.calls {
		builders[i] = column.NewBuilder(c.Type.Arrow())
	}
	return builders
}

// AppendResult adds a slot's results as one row. That of an empty slot is SQL's for no rows.
func (a *Accumulators) AppendResult(results column.Builders, slot int32) error {
	for i, each := range a.each {
		if err := each.result(results[i], slot); err != nil {
			return err
		}
	}
	return nil
}

func resize[T any](s []T, n int) []T {
	if n <= len(s) {
		return s[:n]
	}
	return append(s, make([]T, n-len(s))...)
}

// slotted is the slots of an accumulator whose empty state is the zero value.
type slotted[T any] struct{ slots []T }

func (s *slotted[T]) resize(n int) { s.slots = resize(s.slots, n) }

func (s *slotted[T]) clear(slot int32) {
	var zero T
	s.slots[slot] = zero
}

// buffers is the slots of an accumulator that keeps bytes. Small buffers are reused.
type buffers struct{ slots [][]byte }

func (b *buffers) resize(n int) {
	const keepBytes = 256
	for i := n; i < len(b.slots); i++ {
		if b.slots[i] = b.slots[i][:0]; cap(b.slots[i]) > keepBytes {
			b.slots[i] = nil
		}
	}
	b.slots = resize(b.slots[:min(n, cap(b.slots))], n)
}

func (b *buffers) clear(slot int32) { b.slots[slot] = b.slots[slot][:0] }

func (b *buffers) save(dst []byte, slot int32) []byte { return appendBytes(dst, b.slots[slot]) }

func (b *buffers) set(slot int32, value []byte) { b.slots[slot] = append(b.slots[slot][:0], value...) }

func (b *buffers) result(into *column.Builder, slot int32) error {
	return appendEncoded(into, b.slots[slot])
}

// appendEncoded adds a value in the row encoding, or NULL for no bytes.
func appendEncoded(b *column.Builder, value []byte) error {
	if len(value) == 0 {
		b.AppendNull()
		return nil
	}
	_, err := b.Decode(value)
	return err
}

func appendBytes(dst, b []byte) []byte { return append(binary.AppendVarint(dst, int64(len(b))), b...) }

func appendFloat(dst []byte, f float64) []byte {
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f))
}

// reader reads saved state. Past its end it gives zeros, and sets bad.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) int() int64 {
	v, width := binary.Varint(r.rest)
	if width <= 0 {
		r.rest, r.bad = nil, true
		return 0
	}
	r.rest = r.rest[width:]
	return v
}

func (r *reader) take(n int64) []byte {
	if n < 0 || n > int64(len(r.rest)) {
		r.rest, r.bad = nil, true
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) bytes() []byte { return r.take(r.int()) }

func (r *reader) float() float64 {
	if b := r.take(8); b != nil {
		return math.Float64frombits(binary.BigEndian.Uint64(b))
	}
	return 0
}
