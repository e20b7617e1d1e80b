package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator/changelog"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// scan reads a table's source.
type scan struct {
	at    sql.Pos
	table *table
	// columns index table.stored, in rising order.
	columns []int
	// timed is set if the query uses the table's event time.
	timed bool
	// versions is set if a temporal join reads it.
	versions bool
	// used, if set, says what the job reads of the table's rows.
	used *usage
}

// read returns all of a table's columns, with the computed ones.
func (t *table) read(at sql.Pos) node {
	s := &scan{at: at, table: t, columns: upTo(len(t.stored))}
	var n node = &calc{input: s, outputs: t.values, out: t.declared}
	if t.watermark != nil {
		n = &watermark{n, s}
	}
	return n
}

func (s *scan) fields() []field                         { return timelessFields(pick(s.table.stored, s.columns)) }
func (*scan) inputs() []*node                           { return nil }
func (*scan) filter(conditions []expr.Expr) []expr.Expr { return conditions }
func (s *scan) prune(needed []int) node {
	return &scan{at: s.at, table: s.table, columns: pick(s.columns, needed), timed: s.timed}
}

func (s *scan) keepVersions() { s.versions = true }

func (s *scan) lower(l *lowering) (_ stream, err error) {
	t := s.table
	read, ok := l.reads[t]
	if !ok {
		if read, err = s.read(l, s.columns); err != nil {
			return stream{}, err
		}
		l.reads[t] = read
	}
	switch {
	case s.versions && len(t.PrimaryKey) > 0 && covers(s.columns, t.PrimaryKey):
		read.keys = carried([][]int{t.PrimaryKey}, s.columns)
	case read.Changes == connector.Upsert:
		return s.normalize(l, read), nil
	}
	return read, nil
}

// read adds the step that reads some columns and, from a source of upserts, the primary key too.
func (s *scan) read(l *lowering, columns []int) (stream, error) {
	t := s.table
	if t.connector.NewSource == nil {
		return stream{}, s.at.Errorf("table %s cannot be read: the %s connector has no source", t.Name, t.connector.Name)
	}
	physical, metadata := split(columns, len(t.Columns))
	request := connector.Scan{Columns: physical, UntilDrained: l.untilDrained}
	for _, m := range pick(t.metadata, metadata) {
		request.Metadata = append(request.Metadata, m.Key)
	}
	source, err := t.connector.NewSource(t.Table, request)
	if err != nil {
		return stream{}, t.blame(s.at, err)
	}
	if source.Changes() == connector.Upsert && (len(t.PrimaryKey) == 0 || !covers(columns, t.PrimaryKey)) {
		if err := source.Close(); err != nil {
			return stream{}, t.blame(s.at, err)
		}
		if len(t.PrimaryKey) == 0 {
			return stream{}, s.at.Errorf("table %s gives upserts, so it needs a PRIMARY KEY", t.Name)
		}
		return s.read(l, merged(columns, t.PrimaryKey))
	}
	fields := pick(t.stored, columns)
	if named, ok := source.(byName); ok && named.ReadsFieldsByName() && source.Changes() == connector.InsertOnly {
		if source, err = s.narrowSource(source, request); err != nil {
			return stream{}, t.blame(s.at, err)
		}
		copy(fields, pick(s.used.narrow(t.Columns), physical))
	}
	extent := "endless"
	if source.Bounded() {
		extent = "bounded"
	} else if l.untilDrained {
		extent = "until drained"
	}
	out := l.add(&Step{
		Fields: fields, Changes: source.Changes(), Read: &Read{Table: t.Name, Source: source},
		Label: fmt.Sprintf("Read %s connector=%s columns=[%s] (%s)", t.Name, t.connector.Name, spellRead(fields, t.stored), extent),
	})
	if s.timed {
		out.Read.Watermark = refielded(narrowed([]expr.Expr{t.watermark}, columns), fields)[0]
		out.Label += " watermark=[" + t.watermark.String() + "]"
	}
	if out.updating() && len(t.PrimaryKey) > 0 {
		out.keys = carried([][]int{t.PrimaryKey}, columns)
	}
	return out, nil
}

// narrowSource returns a source whose ROW columns have only the fields in use.
func (s *scan) narrowSource(source connector.Source, request connector.Scan) (connector.Source, error) {
	narrow := s.table.Table
	narrow.Columns = s.used.narrow(narrow.Columns)
	if slices.EqualFunc(narrow.Columns, s.table.Columns, func(a, b types.Field) bool { return a.Type.Equal(b.Type) }) {
		return source, nil
	}
	if err := source.Close(); err != nil {
		return nil, err
	}
	return s.table.connector.NewSource(narrow, request)
}

// normalize turns the upserts of a source into retractions, once for all scans of the table.
func (s *scan) normalize(l *lowering, upserts stream) stream {
	t := s.table
	if shared, ok := l.normalized[t]; ok {
		return shared
	}
	read, key := merged(s.columns, t.PrimaryKey), t.Fields(t.PrimaryKey)
	spec := &changelog.Normalize{
		Key: placesIn(read, t.PrimaryKey), Keep: placesIn(read, s.columns), Fields: pick(t.stored, s.columns), TTL: l.settings.Duration(settings.StateTTL),
	}
	spec.Parts = slices.Concat(spellFields("key ", key), spellFields("", spec.Fields))
	out := l.apply(upserts.hashed(spec.Key), "Normalize key=["+strings.Join(types.Names(key), ", ")+"]", spec.Fields, spec)
	out.Changes, out.keys = connector.Retract, carried([][]int{t.PrimaryKey}, s.columns)
	l.normalized[t] = out
	return out
}

// spellFields spells the columns of a table, for an operator.Layout.
func spellFields(prefix string, fields []types.Field) []string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = prefix + f.Name + " " + f.Type.Optional().String()
	}
	return parts
}
