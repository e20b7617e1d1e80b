package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator/window"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// windowing is a way to cut time into windows.
type windowing struct {
	shape window.Shape
	// zone is set if the time is an instant.
	zone       *time.Location
	processing bool
}

func (w windowing) String() string {
	text := w.shape.String()
	if w.zone != nil {
		text += " zone=" + types.ZoneName(w.zone)
	}
	if w.processing {
		text += " in processing time"
	}
	return text
}

// due says when rows are due whose window ends at the given column.
func (w windowing) due(end int) window.Due {
	return window.Due{At: window.WindowEnd, Column: end, Zone: w.zone, Processing: w.processing}
}

func (w windowing) timeKind() timeKind {
	if w.processing {
		return processingTime
	}
	return eventTime
}

// windowPart is one of the columns that a window function adds, counted from 1.
type windowPart int

const (
	notWindow windowPart = iota
	windowStart
	windowEnd
	windowTime
)

// windowColumn says what a column tells of the window that its row is in.
type windowColumn struct {
	windowing
	part windowPart
}

// windowOf follows a column down to a window function, through the nodes that emit a window's
// rows before it closes.
func windowOf(n node, column int) windowColumn {
	switch n := n.(type) {
	case interface{ windowOf(int) windowColumn }:
		return n.windowOf(column)
	case *calc:
		if from := repeatedColumn(n.outputs[column]); from >= 0 {
			return windowOf(n.input, from)
		}
	case *expand:
		if n.keeps(column) {
			return windowOf(n.input, column)
		}
	case *lookupJoin:
		if left := *n.inputs()[0]; column < len(left.fields()) {
			return windowOf(left, column)
		}
	case *union:
		first := windowOf(n.parts[0], column)
		if !slices.ContainsFunc(n.parts[1:], func(part node) bool { return windowOf(part, column) != first }) {
			return first
		}
	}
	return windowColumn{}
}

// keeps reports whether a column is the same in all sets.
func (x *expand) keeps(column int) bool {
	return column > x.keys || !slices.ContainsFunc(x.sets, func(set []int) bool { return !slices.Contains(set, column) })
}

// windowAmong finds the start and the end of one window among columns of a node.
func windowAmong(n node, columns []int) (w windowing, start, end int, ok bool) {
	for _, end := range columns {
		found := windowOf(n, end)
		if found.part != windowEnd {
			continue
		}
		if i := slices.IndexFunc(columns, func(c int) bool { return windowOf(n, c) == windowColumn{found.windowing, windowStart} }); i >= 0 {
			return found.windowing, columns[i], end, true
		}
	}
	return w, 0, 0, false
}

// withoutEventTime returns the fields of rows that were held while the watermark went on.
func withoutEventTime(fields []field) []field {
	fields = slices.Clone(fields)
	for i := range fields {
		if fields[i].time == eventTime {
			fields[i].time = notTime
		}
	}
	return fields
}

// windows is TUMBLE, HOP, CUMULATE or SESSION. It emits its input's columns and the window's.
type windows struct {
	windowing
	at    sql.Pos
	input node
	// time is -1 for processing time.
	time      int
	partition []int
	// grouped is set in GROUP BY, whose other keys are the partition.
	grouped bool
	// inParts is set when an aggregate builds the windows, and needs only each row's slice.
	inParts bool
}

// windowParameters names the intervals of each window function.
var windowParameters = map[window.Kind][]string{
	window.Tumble: {"SIZE", "OFFSET"}, window.Hop: {"SLIDE", "SIZE", "OFFSET"}, window.Cumulate: {"STEP", "SIZE", "OFFSET"}, window.Session: {"GAP"},
}

// tableFunction binds a function in FROM that reads no column of another table there.
func (b *binder) tableFunction(blk *block, f *sql.TableFunction) (node, error) {
	intervals, ok := windowParameters[window.Kind(f.Name)]
	if !ok {
		return nil, f.Errorf("no table function %s%s", f.Name, advise(f.Name, []string{"TUMBLE", "HOP", "CUMULATE", "SESSION", "UNNEST"}, "the functions"))
	}
	args, err := placeArguments(f.Call, append([]string{"DATA", "TIMECOL"}, intervals...))
	if err != nil {
		return nil, err
	}
	data, isTable := args[0].(*sql.TableArg)
	descriptor, isDescriptor := args[1].(*sql.Descriptor)
	if !isTable || !isDescriptor || len(descriptor.Columns) != 1 {
		return nil, f.Errorf("%s takes a table and its time column first, as in %[1]s(TABLE orders, DESCRIPTOR(placed), …)", f.Name)
	}
	if data.OrderBy != nil || data.PartitionBy != nil && f.Name != string(window.Session) {
		return nil, data.Errorf("the table of a window function takes no ORDER BY, and only that of SESSION takes PARTITION BY")
	}
	rel, err := b.tableReference(blk, data.Table)
	if err != nil {
		return nil, err
	}
	w, err := b.newWindows(f.Call, rel, &sql.Name{Path: descriptor.Columns}, args[2:])
	if err != nil {
		return nil, err
	}
	for _, added := range window.Bounds(nil) {
		if rel.scope.has("", added.Name) {
			return nil, data.Errorf("the table already has a column %s; give that another name with AS", added.Name)
		}
	}
	keys, err := rel.scope.bindAll(data.PartitionBy)
	if w.partition = sources(keys); err == nil && slices.Contains(w.partition, -1) {
		err = data.Errorf("PARTITION BY takes columns here; compute the value in a view")
	}
	return w, err
}

// placeArguments returns an argument for each parameter. Only OFFSET may be left out.
func placeArguments(c *sql.Call, parameters []string) ([]sql.Expr, error) {
	args := make([]sql.Expr, len(parameters))
	for place, arg := range c.Args {
		if named, ok := arg.(*sql.NamedArg); ok {
			name := strings.ToUpper(named.Name)
			if place, arg = slices.Index(parameters, name), named.Value; place < 0 {
				return nil, named.Errorf("%s has no parameter %s%s", c.Name, name, advise(name, parameters, "its parameters"))
			}
		}
		if place >= len(args) || args[place] != nil {
			return nil, arg.At().Errorf("%s takes %s, each once", c.Name, strings.Join(parameters, ", "))
		}
		args[place] = arg
	}
	for i, arg := range args {
		if arg == nil && parameters[i] != "OFFSET" {
			return nil, c.Errorf("%s lacks its %s; it takes %s", c.Name, parameters[i], strings.Join(parameters, ", "))
		}
	}
	return args, nil
}

func (b *binder) newWindows(c *sql.Call, rel relation, timeColumn sql.Expr, intervals []sql.Expr) (*windows, error) {
	bound, err := rel.scope.bind(timeColumn)
	if err != nil {
		return nil, err
	}
	w := &windows{at: c.Pos, input: rel.node, time: repeatedColumn(bound)}
	kind, instant := timeOf(timeColumn, bound, rel.node.fields()), bound.Type().Kind == types.TimestampLTZ
	plain := w.time >= 0 && (instant || bound.Type().Kind == types.Timestamp) && b.settings.Text(settings.RuntimeMode) == "batch"
	if kind == notTime && !plain {
		return nil, timeColumn.At().Errorf("%s takes a time attribute, and %s is none; declare a WATERMARK for it, or use a column made with PROCTIME()", c.Name, bound)
	}
	if w.processing = kind == processingTime; w.processing {
		w.time = -1
	}
	if instant {
		w.zone = b.settings.Zone()
	}
	w.shape, err = b.shapeOf(c, intervals)
	return w, err
}

func (b *binder) shapeOf(c *sql.Call, intervals []sql.Expr) (window.Shape, error) {
	s := window.Shape{Kind: window.Kind(c.Name)}
	for i, arg := range intervals {
		if arg == nil {
			continue
		}
		name := strings.ToLower(windowParameters[s.Kind][i])
		ms, err := b.constantInterval(arg, "the "+name+" of "+c.Name)
		switch {
		case err != nil:
			return s, err
		case name == "offset":
			s.Offset = ms
		case ms <= 0:
			return s, arg.At().Errorf("the %s of %s must be above zero", name, c.Name)
		case i == 0:
			s.Size, s.Step = ms, ms
		default:
			s.Size = ms
		}
	}
	if s.Kind == window.Cumulate && s.Size%s.Step != 0 {
		return s, c.Errorf("the size of CUMULATE must be a multiple of its step")
	}
	return s, nil
}

// constantInterval returns milliseconds.
func (b *binder) constantInterval(e sql.Expr, what string) (int64, error) {
	const longest = 100 * 366 * 24 * 60 * 60 * 1000
	bound, err := b.newScope().bind(e)
	if err != nil {
		return 0, err
	}
	ms, ok := expr.Constant[int64](expr.Fold(bound, b.settings.Zone()))
	if !ok || bound.Type().Kind != types.IntervalMillis || ms > longest || ms < -longest {
		return 0, e.At().Errorf("%s must be a constant interval of days, hours, minutes or seconds, such as INTERVAL '10' MINUTE, and at most 100 years", what)
	}
	return ms, nil
}

func (w *windows) inputs() []*node { return []*node{&w.input} }
func (w *windows) width() int      { return len(w.input.fields()) }

func (w *windows) fields() []field {
	own, added := w.input.fields(), timelessFields(window.Bounds(w.zone))
	if added[2].time = w.timeKind(); w.shape.Kind == window.Session {
		own = withoutEventTime(own)
	}
	return slices.Concat(own, added)
}

func (w *windows) windowOf(column int) windowColumn {
	if column < w.width() {
		return windowColumn{}
	}
	return windowColumn{w.windowing, windowPart(column-w.width()) + windowStart}
}

func (w *windows) origin(column int) string {
	if column < w.width() {
		return originOf(w.input, column)
	}
	origin := w.fields()[column].Name + " of " + w.String()
	if w.time >= 0 {
		origin += " on " + originOf(w.input, w.time)
	}
	return origin
}

func (w *windows) filter(conditions []expr.Expr) []expr.Expr {
	below, rest := partition(conditions, func(e expr.Expr) bool {
		return readsOnly(e, 0, w.width()) && (w.shape.Kind != window.Session || covers(w.partition, expr.Columns(e)))
	})
	w.input = filtered(w.input, below)
	return rest
}

func (w *windows) prune(needed []int) node {
	width := w.width()
	read, _ := split(needed, width)
	if read = merged(read, w.partition); w.time >= 0 {
		read = merged(read, []int{w.time})
	}
	w.input, w.time, w.partition = w.input.prune(read), slices.Index(read, w.time), placesIn(read, w.partition)
	return picked(w, placesIn(append(read, width, width+1, width+2), needed))
}

func (w *windows) lower(l *lowering) (stream, error) {
	in, err := w.input.lower(l)
	if err != nil {
		return stream{}, err
	}
	holds := w.shape.Kind == window.Session && !w.inParts
	if in.updating() && (w.processing || holds) {
		return stream{}, w.at.Errorf("the input updates its rows, so it takes only windows of event time, and sessions only to aggregate them by their PARTITION BY")
	}
	fields, width := plainFields(w.fields()), w.width()
	spec, label := &window.Assign{Input: in.Fields, Shape: w.shape, Time: w.time, Zone: w.zone}, "Window "+w.String()
	if w.inParts && w.shape.Kind != window.Session {
		spec.Shape, label = w.shape.Slices(), label+" (slices)"
	}
	out := l.apply(in.local(), label, fields, spec)
	if !holds {
		for _, key := range in.keys {
			out.keys = append(out.keys, merged(key, []int{width, width + 1}))
		}
		return out, nil
	}
	parts := append(prefixed("key ", typedOrigins(w, w.partition)), typedOrigins(w, upTo(width+1))...)
	sessions := &window.SessionRows{Input: fields, Keys: w.partition, Due: w.due(width + 1), Parts: parts}
	return l.apply(out.hashed(w.partition), "Sessions key="+listed(fields, w.partition), fields, sessions), nil
}

func prefixed(prefix string, parts []string) []string {
	for i := range parts {
		parts[i] = prefix + parts[i]
	}
	return parts
}

// listed spells some columns for EXPLAIN.
func listed(fields []types.Field, columns []int) string {
	return "[" + strings.Join(pick(types.Names(fields), columns), ", ") + "]"
}
