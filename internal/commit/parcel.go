package commit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// Parcel is rows for the numbered sink, as an Arrow IPC stream whose last column is the changes.
type Parcel struct {
	Sink int
	Data []byte
}

// Packer makes the data of a parcel.
type Packer struct {
	data   bytes.Buffer
	schema *arrow.Schema
	stream *ipc.Writer
	// tooDeep is set if a column cannot be packed.
	tooDeep bool
}

// NewPacker returns a packer of rows with the given fields.
func NewPacker(fields []connector.Field) *Packer { return newPacker(types.Forms(fields)) }

// Pack makes the data of one batch, whatever its columns are.
func Pack(rows connector.Batch) ([]byte, error) {
	var forms []arrow.DataType
	for _, c := range rows.Columns {
		forms = append(forms, c.DataType())
	}
	p := newPacker(forms)
	if err := p.Add(rows); err != nil {
		return nil, err
	}
	return p.Finish()
}

func newPacker(forms []arrow.DataType) *Packer {
	p := &Packer{schema: parcelSchema(forms)}
	p.stream = ipc.NewWriter(&p.data, ipc.WithSchema(p.schema))
	p.tooDeep = slices.ContainsFunc(forms, func(form arrow.DataType) bool { return depthOf(form) > maxDepth })
	return p
}

func parcelSchema(forms []arrow.DataType) *arrow.Schema {
	var columns []arrow.Field
	for i, form := range append(forms, arrow.PrimitiveTypes.Int8) {
		columns = append(columns, arrow.Field{Name: strconv.Itoa(i), Type: form, Nullable: true})
	}
	return arrow.NewSchema(columns, nil)
}

// Add packs rows.
func (p *Packer) Add(rows connector.Batch) error {
	if p.tooDeep {
		return errTooDeep
	}
	changes := make([]int8, rows.Rows)
	for i, change := range rows.Changes {
		changes[i] = int8(change)
	}
	columns := append(slices.Clip(rows.Columns), column.Of(arrow.PrimitiveTypes.Int8, changes, nil))
	return p.stream.Write(array.NewRecordBatch(p.schema, columns, int64(rows.Rows)))
}

// maxDepth is as deep as an IPC stream lets arrays and rows nest.
const maxDepth = 63

var errTooDeep = fmt.Errorf("a column's type is nested more than %d deep, where a map counts twice; flatten it, or CAST it to STRING", maxDepth)

func depthOf(form arrow.DataType) (depth int) {
	if nested, ok := form.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			depth = max(depth, 1+depthOf(field.Type))
		}
	}
	return depth
}

// Finish returns all that was packed.
func (p *Packer) Finish() ([]byte, error) {
	err := p.stream.Close()
	return p.data.Bytes(), err
}

var errOtherColumns = errors.New("the rows have other columns than the table now has")

// Unpack returns the rows that a Packer of the same fields packed.
func Unpack(fields []connector.Field, data []byte) ([]connector.Batch, error) {
	stream, err := ipc.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if !stream.Schema().Equal(parcelSchema(types.Forms(fields))) {
		return nil, errOtherColumns
	}
	return unpack(stream)
}

// UnpackOne returns the batch that Pack was given.
func UnpackOne(data []byte) (connector.Batch, error) {
	stream, err := ipc.NewReader(bytes.NewReader(data))
	if err != nil {
		return connector.Batch{}, err
	}
	batches, err := unpack(stream)
	if len(batches) == 0 {
		return connector.Batch{}, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return batches[0], err
}

func unpack(stream *ipc.Reader) ([]connector.Batch, error) {
	var batches []connector.Batch
	width := stream.Schema().NumFields() - 1
	for stream.Next() {
		record := stream.RecordBatch()
		record.Retain() // or the reader empties it at the next record
		rows := connector.Batch{Columns: record.Columns()[:width:width], Rows: int(record.NumRows())}
		changes := column.Values[int8](record.Column(width))
		if slices.ContainsFunc(changes, func(c int8) bool { return c != int8(connector.Insert) }) {
			for _, change := range changes {
				rows.Changes = append(rows.Changes, connector.Change(change))
			}
		}
		batches = append(batches, rows)
	}
	return batches, stream.Err()
}
