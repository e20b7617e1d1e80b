package run

import (
	"bytes"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator"
)

// A dead letter can be replayed only if that repeats nothing: each sink must have got all that
// the record gives it, or nothing. This file decides that when the record fails, since the job may
// be another by the time of the replay. A letter that can be replayed keeps its Record.Table.

// tableRecords names the table in the records of a batch, apart from those that gave several rows.
type tableRecords struct {
	connector.Records
	table string
	// neighbours is how many records there are, if each row has its own number. Else it is 0.
	neighbours int
}

func withTable(rows connector.Batch, table string) connector.Batch {
	if rows.Origin.Records != nil {
		named := tableRecords{Records: rows.Origin.Records, table: table}
		if rows.Origin.Index == nil {
			named.neighbours = rows.Rows
		}
		rows.Origin.Records = named
	}
	return rows
}

func (t tableRecords) Keep() connector.Records {
	t.Records = t.Records.Keep()
	return t
}

func (t tableRecords) Record(i int) connector.Record {
	record := t.Records.Record(i)
	for _, other := range []int{i - 1, i + 1} {
		if other >= 0 && other < t.neighbours {
			if next := t.Records.Record(other); next.Position == record.Position && bytes.Equal(next.Raw, record.Raw) {
				return record
			}
		}
	}
	record.Table = t.table
	return record
}

// These stand for a step: a record's own source, and a place from which nothing is replayed.
const (
	atSource = -1
	nowhere  = -2
)

// judge completes the letter of a record that failed at a step.
func (g *Graph) judge(letter commit.Letter, step int) commit.Letter {
	read, found := g.only(func(n node) bool { return n.Read != nil && n.Read.Table == letter.Record.Table })
	if found && step != nowhere && g.nodes[read].Changes == connector.InsertOnly {
		_, rereads := g.nodes[read].Read.Source.(connector.Rereader)
		if rereads && step == atSource {
			return letter
		}
		if rereads {
			if letter.Sink, found = g.lostTo(read, step); found {
				return letter
			}
		}
	}
	letter.Record.Table, letter.Sink = "", ""
	return letter
}

// judgeRejected completes the letters of rows that a store rejected from an outbox.
func (g *Graph) judgeRejected(letters []commit.Letter) (judged []commit.Letter) {
	for _, letter := range letters {
		write, found := g.only(func(n node) bool { return n.Write != nil && n.Write.Table == letter.Sink })
		// The row is known only by its batch's one record, and state may have added others.
		if !found || slices.ContainsFunc(g.keepers, func(k keeper) bool { return g.ways(k.node, write) > 0 }) {
			write = nowhere
		}
		judged = append(judged, g.judge(letter, write))
	}
	return judged
}

// only returns the step that matches, if just one does.
func (g *Graph) only(matches func(node) bool) (int, bool) {
	i := slices.IndexFunc(g.nodes, matches)
	return i, i >= 0 && !slices.ContainsFunc(g.nodes[i+1:], matches)
}

// lostTo returns the one sink that gets nothing of a record from read which fails at step.
func (g *Graph) lostTo(read, step int) (sink string, ok bool) {
	sinks := g.sinksAfter(step)
	write, found := g.only(func(n node) bool { return n.Write != nil && slices.Contains(sinks, n.Write.Table) })
	if !found || g.ways(read, write) != 1 {
		return "", false
	}
	for i, n := range g.nodes {
		if g.ways(read, i) > 0 && g.ways(i, step) > 0 && !oneToOne(n) {
			return "", false
		}
	}
	return sinks[0], true
}

// ways counts the paths from one step to another.
func (g *Graph) ways(from, to int) (n int) {
	if from == to {
		return 1
	}
	for _, out := range g.nodes[from].out {
		n += g.ways(g.edges[out].to, to)
	}
	return n
}

// oneToOne reports whether a step makes at most one row of each, and remembers none.
func oneToOne(n node) bool {
	switch n.Operator.(type) {
	case nil, *operator.Calc, *operator.NotNull, *operator.Fold, operator.WatermarkColumn:
		return true
	}
	return n.ByPrimaryKey
}
