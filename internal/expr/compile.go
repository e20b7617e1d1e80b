package expr

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/internal/column"
)

// An evaluator returns a value for each row of the frame, or a single value that stands for all.
// What it returns for a row that is not active is arbitrary.
type evaluator func(f *frame) arrow.Array

// node is a compiled expression. Equal deterministic expressions of a program share one.
type node struct {
	id     int
	run    evaluator
	shared bool
}

func (n *node) evaluate(f *frame) arrow.Array {
	if !n.shared {
		return n.run(f)
	}
	if earlier, ok := f.known[n]; ok {
		missing := f.activeRows()
		if missing.andNot(earlier.rows); missing.count() == 0 {
			return earlier.values
		}
	}
	if f.known == nil {
		f.known = make(map[*node]branch)
	}
	values := n.run(f)
	f.known[n] = branch{f.activeRows(), values}
	return values
}

type compiler struct {
	zone  *time.Location
	nodes map[string]*node
	// widest is the size of the largest constant.
	widest int
}

func newCompiler(zone *time.Location) *compiler {
	return &compiler{zone: zone, nodes: make(map[string]*node)}
}

func (c *compiler) compile(e Expr) (*node, error) {
	switch e := e.(type) {
	case *Column:
		return c.leaf("$"+strconv.Itoa(e.Index), func(f *frame) arrow.Array { return f.columns[e.Index] }), nil
	case *Literal:
		c.widest = max(c.widest, column.Size(e.value))
		return c.leaf("'"+e.encoded()+e.typ.String(), func(*frame) arrow.Array { return e.value }), nil
	case Symbol:
		placeholder := Bool(true).value // it is not NULL; binders read symbols from their site
		return c.leaf("#"+string(e), func(*frame) arrow.Array { return placeholder }), nil
	case *Call:
		return c.call(e)
	}
	return nil, fmt.Errorf("%s cannot be evaluated here", e)
}

func (c *compiler) leaf(key string, run evaluator) *node {
	if c.nodes[key] == nil {
		c.nodes[key] = &node{id: len(c.nodes), run: run}
	}
	return c.nodes[key]
}

func (c *compiler) call(call *Call) (*node, error) {
	args, key := make([]evaluator, len(call.Args)), fmt.Appendf(nil, "(%s %s", call.Name, call.typ)
	for i, arg := range call.Args {
		n, err := c.compile(arg)
		if err != nil {
			return nil, err
		}
		args[i], key = n.evaluate, strconv.AppendInt(append(key, ' '), int64(n.id), 10)
	}
	if call.fn.volatile {
		key = strconv.AppendInt(append(key, '#'), int64(len(c.nodes)), 10) // unlike any other
	}
	if n := c.nodes[string(key)]; n != nil {
		n.shared = true
		return n, nil
	}
	run, err := evaluatorOf(call, args, c.zone)
	if err != nil {
		return nil, err
	}
	return c.leaf(string(key), run), nil
}

func evaluatorOf(c *Call, args []evaluator, zone *time.Location) (evaluator, error) {
	s := &site{args: c.Args, result: c.typ, zone: zone}
	if c.fn.lazy != nil {
		return c.fn.lazy(s, args), nil
	}
	run, err := c.fn.kernel(s)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c, err)
	}
	values, spelled := make([]arrow.Array, len(args)), ""
	return func(f *frame) arrow.Array {
		defer clear(values)
		single := !c.fn.volatile && f.rows > 1
		for i, arg := range args {
			values[i] = arg(f)
			single = single && values[i].Len() == 1
		}
		known := len(f.faults)
		var result arrow.Array
		if single {
			result = f.once(run, values)
		} else {
			result = run(f, values)
		}
		for i := known; i < len(f.faults); i++ {
			if spelled == "" {
				const longest = 300 // each of a batch's faults holds it
				if spelled = c.String(); len(spelled) > longest {
					spelled = strings.ToValidUTF8(spelled[:longest], "") + "…"
				}
			}
			f.faults[i].Err = fmt.Errorf("%s: %w", spelled, f.faults[i].Err)
		}
		return result
	}, nil
}
