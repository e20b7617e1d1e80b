package plan

import (
	"fmt"
	"maps"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

func (s *Session) explain(statement *sql.Explain) (Action, error) {
	defer func(before namespace) { s.names = before }(maps.Clone(s.names))
	actions, err := s.prepare(statement.Statement)
	if err != nil {
		return nil, err
	}
	return &Text{actions[len(actions)-1].(*Job).Explain()}, nil
}

// Explain prints a tree of steps for each sink, with each step's inputs below it. A step that
// feeds several is numbered, and printed once.
func (j *Job) Explain() string {
	e := explainer{readers: map[*Step]int{}, numbers: map[*Step]int{}}
	for _, step := range j.Steps {
		for _, in := range step.Inputs {
			e.readers[in.From]++
		}
	}
	for _, step := range j.Steps {
		if step.Write != nil {
			e.print(Input{From: step}, "", "")
		}
	}
	return e.String()
}

type explainer struct {
	strings.Builder
	readers, numbers map[*Step]int
}

// print writes an edge's first line after lead, and its other lines after indent.
func (e *explainer) print(in Input, lead, indent string) {
	step := in.From
	if in.Exchange != nil {
		target := "single"
		if keys := in.Exchange.Keys; len(keys) > 0 {
			target = "hash=[" + strings.Join(types.Names(pick(step.Fields, keys)), ", ") + "]"
		}
		if in.Exchange.Partitioner != nil {
			target = "custom" + strings.TrimPrefix(target, "hash")
		}
		fmt.Fprintf(e, "%sExchange %s\n", lead, target)
		lead, indent = indent+"└─ ", indent+"   "
	}
	if n, printed := e.numbers[step]; printed {
		fmt.Fprintf(e, "%s#%d, as above\n", lead, n)
		return
	}
	if e.readers[step] > 1 {
		e.numbers[step] = len(e.numbers) + 1
		lead += fmt.Sprintf("#%d ", e.numbers[step])
	}
	changes := [...]string{connector.Upsert: " changes=upsert", connector.Retract: " changes=retract"}[step.Changes]
	fmt.Fprintf(e, "%s%s%s\n", lead, strings.ReplaceAll(step.Label, "\n", `\n`), changes)
	for i, input := range step.Inputs {
		if i < len(step.Inputs)-1 {
			e.print(input, indent+"├─ ", indent+"│  ")
		} else {
			e.print(input, indent+"└─ ", indent+"   ")
		}
	}
}
