package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// lower makes one step of most joins. One that needs state or order gets these, each if it must:
//
//	Number ─ shuffle ─▶ LookupJoin ─ exchange by row ─▶ Reorder ▶ RetryMisses ▶ RememberMatches ▶ Calc
//
// So the lookup runs where the shuffle wants it, and the state lies where a row's changes meet.
func (j *lookupJoin) lower(l *lowering) (stream, error) {
	in, err := j.input.lower(l)
	if err != nil {
		return stream{}, err
	}
	t, width := j.table, len(in.Fields)
	_, tested := split(expr.Columns(j.conditions...), width)
	wanted := merged(tested, expr.Columns(j.outputs...))
	if _, metadata := split(wanted, len(t.Columns)); len(metadata) > 0 {
		return stream{}, j.at.Errorf("a lookup cannot read the metadata column %q of table %s", t.stored[len(t.Columns)+metadata[0]].Name, t.Name)
	}
	side, err := j.side(l, wanted)
	if err != nil {
		return stream{}, t.blame(j.at, err)
	}
	need := j.stateNeed(l, in, len(wanted) > 0)
	shuffle, err := j.shuffle(l, in, side, need)
	if err != nil {
		return stream{}, t.blame(j.at, err)
	}
	retries := j.hint.Has(hintMaxAttempts) && !side.fixed
	orderKey := j.orderKey(in)
	reorders := shuffle.scatters(orderKey) && (retries || in.updating() && len(in.keys) > 0)
	marks := reorders || retries || need != noState

	spec := &lookup.Join{
		Table: side.rows, Input: in.Fields, Keys: j.inputKeys(), Keep: j.keep, Outputs: narrowed(j.outputs, side.columns),
		Outer: j.outer, Partitioned: shuffle.partitioned(), Zone: l.settings.Zone(),
	}
	fields, fed := plainFields(j.out), in
	if marks {
		spec.Input = append(slices.Clip(in.Fields), types.Field{Name: "number$", Type: types.Of(types.BigInt).Required()})
		spec.Keep, spec.Outer, spec.Marks = upTo(width+1), true, true
		fields = slices.Concat(spec.Input, plainFields(nullable(j.out[len(j.keep):])), []types.Field{{Name: "outcome$", Type: types.Of(types.Int).Required()}})
		fed = l.apply(in.local(), "Number", spec.Input, lookup.Number{})
	}
	spec.Conditions = remapped(j.conditions, func(c int) int {
		if c < width {
			return c
		}
		return len(spec.Input) + slices.Index(side.columns, c-width)
	})
	out := l.apply(Input{fed.Step, shuffle.exchange}, j.label(side, wanted, shuffle), fields, spec)
	out.keys = slices.DeleteFunc(slices.Clone(in.keys), shuffle.scatters)
	out.ByPrimaryKey = len(t.PrimaryKey) > 0 && covers(j.tableKeys(), t.PrimaryKey)
	if marks {
		chain := markedChain{lowering: l, Marked: lookup.Marked{Fields: fields, Width: width}, stream: out, placedBy: shuffle.hashedBy()}
		if reorders {
			chain.keys = in.keys
			chain.then(orderKey, "Reorder", &lookup.Reorder{Marked: chain.Marked})
		}
		if retries {
			j.retry(&chain, spec, orderKey)
		}
		if need != noState {
			j.remember(&chain, in)
		}
		if out, err = j.unmark(chain); err != nil {
			return stream{}, j.at.Wrap(err)
		}
	}
	if out.keys = carried(out.keys, j.keep); !j.findsOne() {
		out.keys = nil
	}
	return out, nil
}

// findsOne reports whether a key has at most one row. A file may repeat its primary key.
func (j *lookupJoin) findsOne() bool {
	t := j.table
	return len(t.PrimaryKey) > 0 && covers(j.tableKeys(), t.PrimaryKey) && !t.connector.LookupByScan
}

// orderKey returns the columns by which rows must stay in order. Changes with no upsert key may
// all depend on each other, so they get none.
func (j *lookupJoin) orderKey(in stream) []int {
	switch {
	case !in.updating():
		return j.varyingKeys()
	case len(in.keys) > 0:
		return in.keys[0]
	}
	return nil
}

// markedChain adds steps whose rows are lookup.Marked.
type markedChain struct {
	*lowering
	lookup.Marked
	stream
	// placedBy is the exchange by hash that the rows last came through, if any.
	placedBy *Exchange
}

func (c *markedChain) then(key []int, label string, spec operator.Spec) {
	edge := c.local()
	if c.placedBy == nil || !slices.Equal(c.placedBy.Keys, key) {
		edge = c.hashed(key)
		c.placedBy = edge.Exchange
	}
	keys := c.keysAfterHash(key)
	c.stream = c.apply(edge, label+" key=["+strings.Join(types.Names(pick(c.Fields, key)), ", ")+"]", c.Fields, spec)
	c.keys = keys
}

func (j *lookupJoin) retry(chain *markedChain, join *lookup.Join, key []int) {
	mode := chain.settings.Text(settings.LookupOutputMode)
	if j.hint.Has(hintOutputMode) {
		mode = j.hint.Text(hintOutputMode)
	}
	spec := &lookup.Retry{
		Marked: chain.Marked, Join: join, Key: key, Delay: j.hint.Duration(hintFixedDelay), Attempts: j.hint.Int(hintMaxAttempts),
		Unordered: strings.EqualFold(mode, "allow_unordered") && !chain.updating(),
		Parts:     append(j.keyParts(key), typedOrigins(j.input, upTo(chain.Width))...),
	}
	label := fmt.Sprintf("RetryMisses attempts=%d delay=%v", spec.Attempts, spec.Delay)
	if spec.Unordered {
		label += " unordered"
	}
	chain.then(key, label, spec)
}

func (j *lookupJoin) remember(chain *markedChain, in stream) {
	key := j.rowKey(in)
	spec := &lookup.Remember{
		Marked: chain.Marked, Key: key, Unique: len(in.keys) > 0, TTL: chain.settings.Duration(settings.StateTTL), Parts: j.keyParts(key),
	}
	for _, e := range j.outputs {
		spec.Parts = append(spec.Parts, e.String()+" "+e.Type().Optional().String())
	}
	chain.then(key, "RememberMatches", spec)
}

func (j *lookupJoin) keyParts(key []int) []string {
	parts := typedOrigins(j.input, key)
	for i := range parts {
		parts[i] = "key " + parts[i]
	}
	return parts
}

// unmark leaves the join's own rows and columns. Its keys still count the columns of the input.
func (j *lookupJoin) unmark(chain markedChain) (stream, error) {
	marked := chain.Fields
	columns, fields := columnsOf(timelessFields(marked)), plainFields(j.out)
	spec := &operator.Calc{Input: marked, Outputs: append(pick(columns, j.keep), columns[chain.Width+1:len(columns)-1]...), Zone: chain.settings.Zone()}
	label := "Calc select=[" + strings.Join(types.Names(fields), ", ") + "]"
	comparison, outcome := "<>", lookup.Rejected
	if !j.outer {
		comparison, outcome, label = "=", lookup.Matched, label+" where=[matched]"
	}
	kept, err := expr.NewCall(comparison, columns[len(columns)-1], expr.Integer(int64(outcome)))
	if err != nil {
		return stream{}, err
	}
	spec.Conditions = []expr.Expr{kept}
	out := chain.apply(chain.local(), label, fields, spec)
	out.keys = chain.keys
	return out, nil
}

func (j *lookupJoin) label(side lookupSide, wanted []int, shuffle lookupShuffle) string {
	t, kind := j.table, sql.InnerJoin
	if j.outer {
		kind = sql.LeftJoin
	}
	if side.fixed && j.hint.Has(hintMaxAttempts) {
		side.text += ", so a miss is not retried"
	}
	keys := make([]string, len(j.keys))
	for i, key := range j.keys {
		keys[i] = t.Columns[key.column].Name + " = " + key.text
	}
	label := fmt.Sprintf("LookupJoin %s %s (%s) keys=[%s] columns=[%s]", kind, t.Name, side.text, strings.Join(keys, ", "), strings.Join(types.Names(t.Fields(wanted)), ", "))
	if len(j.conditions) > 0 {
		label += " where=[" + expr.And(j.conditions...).String() + "]"
	}
	return label + " " + shuffle.String()
}

// lookupShuffle is how rows reach a lookup join, and why.
type lookupShuffle struct {
	exchange *Exchange
	why      string
	// together are the columns whose equal values meet on one worker, unless loose is set.
	together []int
	loose    bool
}

func (s lookupShuffle) String() string {
	kind := "hash"
	if s.exchange == nil {
		kind = "none"
	} else if s.exchange.Partitioner != nil {
		kind = "custom"
	}
	return fmt.Sprintf("shuffle=%s (%s)", kind, s.why)
}

// scatters reports whether rows that agree in the key may go through different workers.
func (s lookupShuffle) scatters(key []int) bool { return s.loose || !covers(key, s.together) }

func (s lookupShuffle) partitioned() bool {
	return s.exchange != nil && s.exchange.Partitioner != nil && !s.exchange.Spread
}

func (s lookupShuffle) hashedBy() *Exchange {
	if s.exchange == nil || s.exchange.Partitioner != nil || s.exchange.Spread {
		return nil
	}
	return s.exchange
}

func (j *lookupJoin) shuffle(l *lowering, in stream, side lookupSide, need stateNeed) (s lookupShuffle, err error) {
	varying := j.varyingKeys()
	switch {
	case need == flinkState:
		key := j.rowKey(in)
		return lookupShuffle{exchange: &Exchange{Keys: key}, together: key, why: "TRY_RESOLVE keeps state, so each row's changes go to one worker"}, nil
	case !j.hint.Bool(hintShuffle):
		return lookupShuffle{why: "no LOOKUP hint sets 'shuffle'='true'"}, nil
	}
	s = lookupShuffle{exchange: &Exchange{Keys: varying}, together: varying, why: "the connector has no partitioner for these keys"}
	var partitioner connector.Partitioner
	if offers, ok := side.keyed.(connector.Partitioned); ok && !l.trial {
		if partitioner, err = offers.Partitioner(); err != nil {
			return s, err
		}
	}
	switch {
	case partitioner == nil && len(varying) == 0:
		return lookupShuffle{why: "every key is a constant"}, nil
	case partitioner == nil:
	case !partitioner.Deterministic() && in.updating():
		return lookupShuffle{why: "the connector's partitioner is not deterministic, and the input is updating"}, nil
	default:
		s.exchange, s.loose = &Exchange{Keys: j.inputKeys(), Partitioner: partitioner}, !partitioner.Deterministic()
		s.why = "the connector has a partitioner for these keys"
	}
	if spread := j.hint.Bool(hintSpread); spread && in.updating() {
		s.why += "; hot keys are not spread, because the input is updating"
	} else if spread {
		s.exchange.Spread, s.loose, s.why = true, true, s.why+"; hot keys are spread"
	}
	return s, nil
}
