package cli_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli"
	"github.com/pawl-sql/pawl/internal/connectors/embedded"
	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/format/builtin"
	"github.com/pawl-sql/pawl/internal/format/parquet"
	"github.com/pawl-sql/pawl/internal/operator/aggregate"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
)

// references returns the manual's generated parts, by the names that mark their places.
func references(t *testing.T) map[string]string {
	ofTables, ofHint := plan.LookupOptions()
	all := map[string]string{
		"functions":          functionTables(),
		"aggregates":         aggregateTable(),
		"refused statements": refusalTable(),
		"commands":           commandSections(),
		"settings":           optionTables("Setting", settings.Declared),
		"lookup options":     optionTables("Option", slices.DeleteFunc(slices.Clone(ofTables), notOfLookups)),
		"lookup hint":        optionTables("Option", ofHint),
		"tutorial script":    "```sql\n" + readFromRoot(t, "examples/tutorial/job.sql") + "```\n",
	}

	e, err := engine.New(engine.Config{Store: t.TempDir(), Style: results.Table})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	declared := map[string][]connector.Option{}
	for _, c := range append(e.Connectors(), embedded.New(t.TempDir()).Connector()) {
		declared["connector "+c.Name] = c.Options
	}
	for _, f := range append(builtin.Formats(), parquet.Format()) {
		declared["format "+f.Name] = f.Options
	}
	// These list only what they add to their kin.
	for name, kin := range map[string]string{
		"connector upsert-kafka": "connector kafka", "connector hbase-2.6": "connector hbase-2.2", "format debezium-json": "format json",
	} {
		declared[name] = slices.DeleteFunc(slices.Clone(declared[name]), func(option connector.Option) bool {
			return slices.ContainsFunc(declared[kin], func(other connector.Option) bool { return reflect.DeepEqual(option, other) })
		})
	}
	for name, options := range declared {
		if len(options) > 0 {
			all[name] = optionTables("Option", options)
		}
	}
	return all
}

func notOfLookups(option connector.Option) bool { return !strings.HasPrefix(option.Name, "lookup.") }

// table is rows of Markdown cells.
type table [][]string

// add appends a row. If an earlier one differs only in its first cell, that row takes this cell too.
func (t *table) add(row ...string) {
	if i := slices.IndexFunc(*t, func(other []string) bool { return slices.Equal(other[1:], row[1:]) }); i >= 0 {
		(*t)[i][0] += ", " + row[0]
	} else {
		*t = append(*t, row)
	}
}

func (t table) under(header ...string) string {
	text := "| " + strings.Join(header, " | ") + " |\n|" + strings.Repeat("---|", len(header)) + "\n"
	for _, row := range t {
		for _, cell := range row {
			text += "| " + strings.ReplaceAll(cell, "|", `\|`) + " "
		}
		text += "|\n"
	}
	return text
}

func code(words ...string) string {
	spelt := make([]string, len(words))
	for i, word := range words {
		spelt[i] = "`" + word + "`"
		if word == "" {
			spelt[i] = "empty"
		}
	}
	return strings.Join(spelt, ", ")
}

// sentence makes a cell of a declaration's doc. A first word such as pawl.memory or user:password keeps its case.
func sentence(doc string) string {
	if first, _, _ := strings.Cut(doc, " "); doc != "" && !strings.ContainsAny(first, ".:") {
		doc = strings.ToUpper(doc[:1]) + doc[1:]
	}
	return strings.TrimSuffix(doc, ".")
}

func optionTables(noun string, options []connector.Option) string {
	var used, ignored table
	for _, option := range options {
		names, meaning := code(append([]string{option.Name}, option.Aliases...)...), sentence(option.Doc)
		if option.Ignored {
			ignored.add(names, meaning)
			continue
		}
		if len(option.Choices) == 1 {
			meaning += ". Only " + code(option.Choices...)
		} else if len(option.Choices) > 1 {
			meaning += ". One of " + code(option.Choices...)
		}
		if option.Secret {
			meaning += ". Never shown"
		}
		var otherwise string
		if option.Required {
			otherwise = "required"
		} else if option.Default != "" {
			otherwise = code(option.Default)
		}
		used.add(names, otherwise, meaning)
	}
	text := used.under(noun, "Default", "Meaning")
	if len(ignored) > 0 {
		text += "\n" + ignored.under("Ignored, with a notice", "Why")
	}
	return text
}

func functionTables() string {
	var families []string
	rows := map[string]table{}
	for _, fn := range expr.Descriptions() {
		if rows[fn.Family] == nil {
			families = append(families, fn.Family)
		}
		rows[fn.Family] = append(rows[fn.Family], []string{code(fn.Names...), fn.Arguments, fn.Doc})
	}
	var sections []string
	for _, family := range families {
		sections = append(sections, "## "+family+"\n\n"+rows[family].under("Function", "Arguments", "Result"))
	}
	return strings.Join(sections, "\n")
}

func aggregateTable() string {
	var rows table
	for _, name := range aggregate.Names() {
		call, doc := aggregate.Describe(name)
		rows.add(code(call), sentence(doc))
	}
	return rows.under("Function", "Result")
}

func refusalTable() string {
	var rows table
	for _, refusal := range sql.Unsupported {
		rows.add(code(strings.Split(refusal.Phrases, "|")...), sentence(refusal.Advice))
	}
	return rows.under("Statement", "Why, or what to do")
}

// commandSections has a section for each command, after one for the flags that several share.
func commandSections() string {
	root := cli.RootCommand()
	root.InitDefaultCompletionCmd()
	commands := slices.DeleteFunc(slices.Clone(root.Commands()), func(c *cobra.Command) bool { return !c.IsAvailableCommand() })
	users := map[[3]string][]string{}
	for _, command := range commands {
		for _, row := range flagRows(command.NonInheritedFlags()) {
			users[row] = append(users[row], command.Name())
		}
	}

	var summary, shared table
	for _, row := range flagRows(root.PersistentFlags()) {
		shared.add(row[0], row[1], row[2], "All")
	}
	var sections strings.Builder
	for _, command := range commands {
		name := command.Name()
		summary.add(fmt.Sprintf("[`pawl %s`](#pawl-%s)", command.Use, name), command.Short)
		fmt.Fprintf(&sections, "\n## pawl %s\n\n", name)
		if command.Long == "" {
			fmt.Fprintf(&sections, "%s.\n", command.Short)
		} else {
			fmt.Fprintf(&sections, "%s\n", strings.TrimSpace(command.Long))
		}
		fmt.Fprintf(&sections, "\n```sh\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(command.Example), "\n  ", "\n"))
		var own table
		for _, row := range flagRows(command.NonInheritedFlags()) {
			if len(users[row]) < 2 {
				own.add(row[:]...)
			} else if users[row][0] == name {
				shared.add(row[0], row[1], row[2], code(users[row]...))
			}
		}
		if len(own) > 0 {
			sections.WriteString("\n" + own.under("Flag", "Default", "Meaning"))
		}
	}
	return summary.under("Command", "Does") + "\n## Shared flags\n\n" + shared.under("Flag", "Default", "Meaning", "Commands") + sections.String()
}

func flagRows(flags *pflag.FlagSet) (rows [][3]string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		spelt := strings.TrimSpace("--" + flag.Name + " " + argument)
		if flag.Shorthand != "" {
			spelt = "-" + flag.Shorthand + ", " + spelt
		}
		row := [3]string{code(spelt), "", sentence(usage)}
		if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
			row[1] = code(strings.Trim(flag.DefValue, "[]"))
		}
		rows = append(rows, row)
	})
	return rows
}
