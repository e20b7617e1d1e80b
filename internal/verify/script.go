package verify

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/internal/sql"
)

// groups is how many keys the count has.
const groups = 100

// ParseOptions reads a sink's options. Each text is NAME=VALUE, or the inside of a WITH clause.
func ParseOptions(texts []string) (map[string]string, error) {
	all := map[string]string{}
	for _, text := range texts {
		if !strings.HasPrefix(strings.TrimSpace(text), "'") {
			name, value, ok := strings.Cut(text, "=")
			if !ok {
				return nil, errors.New("write each option as NAME=VALUE, or several as in a WITH clause: 'a' = 'b', 'c' = 'd'")
			}
			all[strings.TrimSpace(name)] = value
			continue
		}
		statements, err := sql.Parse("--with", "CREATE TABLE t WITH (\n"+text+"\n)")
		if err != nil {
			return nil, err
		}
		table, ok := statements[0].(*sql.CreateTable)
		if !ok || len(statements) > 1 || table.Like != nil || table.As != nil {
			return nil, errors.New("give only the inside of the WITH clause: 'a' = 'b', 'c' = 'd'")
		}
		for _, option := range table.Options {
			all[option.Name] = option.Value
		}
	}
	return all, nil
}

func (o options) declare(table, columns string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(o)) {
		pairs = append(pairs, sql.Quote(name)+" = "+sql.Quote(o[name]))
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH (\n%s);\n", table, columns, strings.Join(pairs, ",\n"))
}

// numbers declares the source, whose rows count from 0 up to, but without, end.
func numbers(end, rate int64) string {
	return options{
		"connector": "datagen", "rows-per-second": strconv.FormatInt(rate, 10),
		"fields.id.kind": "sequence", "fields.id.start": "0", "fields.id.end": strconv.FormatInt(end-1, 10),
	}.declare("numbers", "id BIGINT, seen AS PROCTIME()")
}

func (l layout) tables() string {
	counts := "id BIGINT, n BIGINT, PRIMARY KEY (id) NOT ENFORCED"
	if l.inHash {
		counts = "name STRING, id BIGINT, n BIGINT, PRIMARY KEY (name, id) NOT ENFORCED"
	}
	return l.copies.declare("copies", "id BIGINT") + l.counts.declare("counts", counts)
}

// job copies and counts the numbers. It also prints them, which tells how far a run has come.
func (t *Trial) job(end, rate int64) string {
	hash := ""
	if t.layout.inHash {
		hash = "'', "
	}
	settings := ""
	for _, s := range t.config.Settings {
		settings += fmt.Sprintf("SET %s = %s;\n", sql.Quote(s.Key), sql.Quote(s.Value))
	}
	return settings + t.layout.tables() + t.Beside + numbers(end, rate) + fmt.Sprintf(`
CREATE TABLE pulse (id BIGINT) WITH ('connector' = 'print');
SET 'pipeline.name' = %s;
SET 'pawl.batch.max-rows' = '%d';
EXECUTE STATEMENT SET BEGIN
INSERT INTO copies SELECT id FROM numbers;
INSERT INTO counts SELECT %sMOD(id, %d), COUNT(*) FROM numbers GROUP BY MOD(id, %[4]d);
INSERT INTO pulse SELECT id FROM numbers;
END;`, sql.Quote(t.Job), t.config.BatchRows, hash, groups)
}

func (l layout) selectCounts() string {
	if l.inHash {
		return numbers(groups, fullSpeed) + "SELECT c.id, c.n FROM numbers JOIN counts FOR SYSTEM_TIME AS OF numbers.seen AS c ON c.name = '' AND c.id = numbers.id"
	}
	return "SELECT id, n FROM counts"
}
