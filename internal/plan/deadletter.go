package plan

import (
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// DeadLetterFields are the columns that a dead-letter table may have, in any order and any subset.
var DeadLetterFields = []types.Field{
	{Name: "job", Type: types.String()},
	{Name: "source", Type: types.String()},
	{Name: "position", Type: types.Of(types.BigInt)},
	{Name: "raw", Type: types.Bytes()},
	{Name: "reason", Type: types.String()},
	{Name: "failed_at", Type: types.Sized(types.TimestampLTZ, 3)},
	{Name: "replay_from", Type: types.String()},
	{Name: "replay_into", Type: types.String()},
}

// deadLetters returns the plan that fills the dead-letter table, if one is set, and the action
// that creates the table, if none of its name exists.
func (b *binder) deadLetters(at sql.Pos) ([]*write, []Action, error) {
	name := b.settings.Text(settings.DeadLetterTable)
	if name == "" {
		return nil, nil, nil
	}
	var path sql.Path
	for part := range strings.SplitSeq(name, ".") {
		path = append(path, sql.Ident{Pos: at, Name: strings.Trim(part, "`")})
	}
	actions, err := b.createDeadLetterTable(path)
	if err != nil {
		return nil, nil, err
	}
	t, err := b.target(path, nil)
	if err != nil {
		return nil, nil, err
	}
	allowed, columns := types.Names(DeadLetterFields), columnsOf(letters{}.fields())
	given := map[string]expr.Expr{}
	for _, f := range t.writable() {
		i, c := slices.Index(allowed, f.Name), t.column(f.Name)
		if i < 0 {
			return nil, nil, c.Errorf("the dead-letter table cannot have a column %q; it may have any of %s", f.Name, strings.Join(allowed, ", "))
		}
		if f.Type.NotNull && slices.Contains([]string{"source", "position", "raw", "replay_from", "replay_into"}, f.Name) {
			return nil, nil, c.Errorf("a dead letter may have no %q, so the column cannot be NOT NULL or part of a key", f.Name)
		}
		if given[f.Name], err = expr.Cast(columns[i], f.Type); err != nil {
			return nil, nil, c.Errorf("column %q of the dead-letter table: %w", f.Name, err)
		}
	}
	w, err := t.write(t.ddl.Name.At(), letters{}, given)
	return []*write{w}, actions, err
}

func (b *binder) createDeadLetterTable(path sql.Path) ([]Action, error) {
	if e, err := b.lookUp(path); e != nil || err != nil {
		return nil, err
	}
	ddl := &sql.CreateTable{Name: path}
	for _, f := range DeadLetterFields {
		ddl.Columns = append(ddl.Columns, sql.ColumnDef{Ident: sql.Ident{Pos: path.At(), Name: f.Name}, Type: f.Type})
	}
	b.notice("no table %s is declared, so dead letters go to a new one of that name in the embedded store", path)
	return b.createTable(ddl)
}

// letters is the rows that the engine makes of rejected records.
type letters struct{}

func (letters) fields() []field                           { return timelessFields(DeadLetterFields) }
func (letters) inputs() []*node                           { return nil }
func (letters) filter(conditions []expr.Expr) []expr.Expr { return conditions }
func (n letters) prune(needed []int) node                 { return picked(n, needed) }

func (letters) lower(l *lowering) (stream, error) {
	out := l.add(&Step{Fields: DeadLetterFields, Label: "DeadLetters"})
	l.job.DeadLetters = out.Step
	return out, nil
}
