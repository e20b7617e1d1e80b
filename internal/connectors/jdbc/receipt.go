package jdbc

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/pawl-sql/pawl/connector"
)

// receipt is what one writer wrote. It travels as its puts, its deletes, the rest as JSON, and the
// length of that. It lasts only as long as its attempt.
type receipt struct {
	puts, deletes tuples
	PutBytes      int
	Form          wireForm
	Shape         uint64
	// Stage holds the puts that are not in the receipt. It is nil if all are.
	Stage *stage `json:",omitempty"`
}

func (r receipt) encode() ([]byte, error) {
	r.PutBytes = len(r.puts)
	summary, err := json.Marshal(r)
	return binary.BigEndian.AppendUint32(append(append(r.puts, r.deletes...), summary...), uint32(len(summary))), err
}

func decodeReceipt(data []byte) (r receipt, err error) {
	if end := len(data) - 4; end >= 0 {
		start := end - int(binary.BigEndian.Uint32(data[end:]))
		if start >= 0 && json.Unmarshal(data[start:end], &r) == nil && r.PutBytes <= start {
			r.puts, r.deletes = data[:r.PutBytes], data[r.PutBytes:start]
			return r, nil
		}
	}
	return r, errors.New("a writer's receipt is damaged")
}

var errAltered = connector.Mark(errors.New("its columns were altered while the batch was under way"), connector.ErrTransient)

// apply writes a receipt in the open transaction.
func (r receipt) apply(ctx context.Context, c *conn, l layout) (err error) {
	if r.Shape != l.shape {
		return errAltered
	}
	if l.form = r.Form; r.Stage == nil {
		err = c.to.dialect.write(ctx, c, &l, r.deletes, r.puts)
	} else {
		err = r.Stage.move(ctx, c, &l, r.deletes, r.puts)
	}
	large := r.Stage != nil || len(r.puts)+len(r.deletes) > statementBytes
	if large && (errors.Is(err, errTimeout) || c.to.dialect.timedOut(err)) {
		return connector.Mark(err, connector.ErrTooLarge)
	}
	return blameRows(c, err)
}

func blameRows(c *conn, err error) error {
	if class := c.to.dialect.refusal(err); class != nil {
		return connector.Mark(err, class)
	}
	return err
}
