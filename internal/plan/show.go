package plan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// newRows makes an answer of text in which "" is NULL. A column called "null" holds booleans.
func newRows(names []string, rows [][]string) *Rows {
	fields := make([]types.Field, len(names))
	for i, name := range names {
		if fields[i] = (types.Field{Name: name, Type: types.String()}); name == "null" {
			fields[i].Type = types.Of(types.Boolean)
		}
	}
	builders := column.NewBuilders(types.Forms(fields))
	for _, row := range rows {
		for i, b := range builders {
			switch {
			case row[i] == "":
				b.AppendNull()
			case fields[i].Type.IsText():
				b.AppendString(row[i])
			default:
				b.AppendBool(row[i] == "true")
			}
		}
	}
	return &Rows{fields, connector.Batch{Columns: builders.Finish(), Rows: len(rows)}}
}

func (s *Session) showSettings() *Rows {
	var rows [][]string
	for _, key := range s.settings.Names() {
		rows = append(rows, []string{key, sql.Option{Name: key, Value: s.settings.Text(key)}.Shown()})
	}
	return newRows([]string{"key", "value"}, rows)
}

func (s *Session) show(statement *sql.Show) (Action, error) {
	matches := nameFilter(statement.Match, statement.Pattern)
	if statement.What == "COLUMNS" {
		return s.describe(statement.From, matches)
	}
	var names []string
	err := checkDatabase(statement.From)
	switch statement.What {
	case "TABLES":
		if err == nil {
			names, err = s.list()
		}
	case "VIEWS":
		for key, e := range s.names {
			if e != nil && e.view != nil {
				names = append(names, key.name)
			}
		}
	case "FUNCTIONS":
		names = s.FunctionNames()
	case "CATALOGS", "CURRENT CATALOG":
		names = []string{catalog}
	default:
		names = []string{database}
	}
	slices.Sort(names)
	var rows [][]string
	for _, name := range slices.Compact(names) {
		if matches(name) {
			rows = append(rows, []string{name})
		}
	}
	return newRows([]string{strings.TrimSuffix(strings.ToLower(statement.What), "s") + " name"}, rows), err
}

func nameFilter(match, pattern string) func(string) bool {
	flags := "(?s)"
	if strings.HasSuffix(match, "ILIKE") {
		flags = "(?is)"
	}
	like, err := regexp.Compile(flags + "^" + strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(pattern)) + "$")
	return func(name string) bool {
		return match == "" || (err == nil && like.MatchString(name)) != strings.HasPrefix(match, "NOT")
	}
}

func (s *Session) describe(name sql.Path, matches func(string) bool) (Action, error) {
	e, err := s.find(name)
	if err != nil {
		return nil, err
	}
	fields, err := s.newBinder().fieldsOf(name.At(), e)
	if err != nil {
		return nil, err
	}
	headings := []string{"name", "type", "null", "key", "extras", "watermark", "comment"}
	var rows [][]string
	commented := false
	for i, f := range fields {
		var key, extras, watermark, comment string
		if ddl := e.table; ddl != nil {
			extras, comment = columnExtras(ddl.Columns[i]), ddl.Columns[i].Comment
			if keys := sql.Names(ddl.PrimaryKey); slices.Contains(keys, f.Name) {
				key = "PRI(" + strings.Join(keys, ", ") + ")"
			}
			if f.time == eventTime {
				watermark = ddl.Watermark.Text
			}
		}
		typ := f.Type.Optional().String() + [...]string{processingTime: " *PROCTIME*", eventTime: " *ROWTIME*"}[f.time]
		if commented = commented || comment != ""; matches(f.Name) {
			rows = append(rows, []string{f.Name, typ, strconv.FormatBool(!f.Type.NotNull), key, extras, watermark, comment})
		}
	}
	if !commented {
		headings = headings[:len(headings)-1]
	}
	return newRows(headings, rows), nil
}

func (b *binder) fieldsOf(at sql.Pos, e *entry) ([]field, error) {
	if e.view != nil {
		n, err := b.view(at, e)
		if err != nil {
			return nil, err
		}
		return n.fields(), nil
	}
	t, err := b.newTable(e.table, nil, forDeclaring)
	if err != nil {
		return nil, err
	}
	return t.declared, nil
}

func (s *Session) showCreate(statement *sql.ShowCreate) (Action, error) {
	e, err := s.find(statement.Name)
	if err != nil {
		return nil, err
	}
	if statement.View != (e.view != nil) {
		return nil, statement.Errorf("%s is shown with SHOW CREATE %s", statement.Name, e.kind())
	}
	if e.view != nil {
		return &Text{e.view.Shown() + "\n"}, nil
	}
	t, err := s.newBinder().newTable(e.table, nil, forDeclaring)
	if err != nil {
		return nil, err
	}
	return &Text{spellTable(e.table, func(o sql.Option) string {
		if environmentReference.FindString(o.Value) == o.Value {
			return o.Value
		}
		if option, _ := t.Options.Declaration(o.Name); option.Secret {
			return sql.Mask
		}
		return o.Shown()
	}) + "\n"}, nil
}
