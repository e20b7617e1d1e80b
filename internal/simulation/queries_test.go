package simulation

// query is SQL of three numbers a row, with a model of its answer.
type query struct {
	name, sql string
	answer    func(orders, payments []record) []values
}

// copies is in every job. Its rows are those that stores refuse, and it divides by the value.
var copies = &query{"copies", "SELECT id, k, 100 / v FROM orders", func(orders, _ []record) (rows []values) {
	for _, o := range orders {
		if o.value != 0 {
			rows = append(rows, values{o.id, o.key, 100 / o.value})
		}
	}
	return rows
}}

var (
	filter = &query{"filter", "SELECT id, k, v FROM orders WHERE k <> 1", func(orders, _ []record) (rows []values) {
		for _, o := range orders {
			if o.key != 1 {
				rows = append(rows, values{o.id, o.key, o.value})
			}
		}
		return rows
	}}

	totals = &query{"totals", "SELECT k, COUNT(*), SUM(v) FROM orders GROUP BY k", func(orders, _ []record) []values {
		return countAndSum(orders)
	}}

	// histogram groups a stream of updates, and so has two stages with state.
	histogram = &query{
		"histogram", "SELECT n, COUNT(*), SUM(total) FROM (SELECT COUNT(*) AS n, SUM(v) AS total FROM orders GROUP BY k) GROUP BY n",
		func(orders, _ []record) []values {
			var groups []record
			for _, group := range countAndSum(orders) {
				groups = append(groups, record{key: group[1], value: group[2]})
			}
			return countAndSum(groups)
		},
	}

	windows = &query{
		"windows", "SELECT k, COUNT(*), SUM(v) FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY k, window_start, window_end",
		func(orders, _ []record) (rows []values) {
			byWindow := map[int64][]record{}
			for _, o := range orders {
				byWindow[o.second/5] = append(byWindow[o.second/5], o)
			}
			for _, window := range byWindow {
				rows = append(rows, countAndSum(window)...)
			}
			return rows
		},
	}

	join = &query{"pairs", joinSQL, leftJoin(func(_, _ record) bool { return true })}

	intervalJoin = &query{
		"timely", joinSQL + " AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '6' SECOND",
		leftJoin(func(o, p record) bool { return o.second <= p.second && p.second <= o.second+6 }),
	}

	queries = []*query{filter, totals, histogram, windows, join, intervalJoin}
)

const joinSQL = "SELECT o.id, COALESCE(p.id, -1), o.v FROM orders o LEFT JOIN payments p ON o.k = p.k"

func countAndSum(records []record) (rows []values) {
	groups := map[int64]values{}
	for _, r := range records {
		groups[r.key] = values{r.key, groups[r.key][1] + 1, groups[r.key][2] + r.value}
	}
	for _, group := range groups {
		rows = append(rows, group)
	}
	return rows
}

func leftJoin(matches func(order, payment record) bool) func(orders, payments []record) []values {
	return func(orders, payments []record) (rows []values) {
		for _, o := range orders {
			before := len(rows)
			for _, p := range payments {
				if o.key == p.key && matches(o, p) {
					rows = append(rows, values{o.id, p.id, o.value})
				}
			}
			if len(rows) == before {
				rows = append(rows, values{o.id, -1, o.value})
			}
		}
		return rows
	}
}
