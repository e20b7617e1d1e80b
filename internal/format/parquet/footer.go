package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"
)

const (
	// maxPaths bounds the dotted paths of all fields together, and so their depth too.
	maxPaths = 64 << 20
	// stepBytes is what a step of a path takes beside its name.
	stepBytes = 16

	// The numbers of fields in Thrift's FileMetaData and SchemaElement.
	schemaField              = 2
	nameField, childrenField = 4, 5
)

// checkSchema refuses a footer whose schema would exhaust memory. The library allocates by each
// count of children and recurses to any depth, and a failure of either cannot be recovered from.
func checkSchema(footer []byte) error {
	in := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)}, nil)
	return eachField(in, func(id int16, typ thrift.TType) error {
		if id == schemaField && typ == thrift.LIST {
			return checkElements(in)
		}
		return in.Skip(context.Background(), typ)
	})
}

// checkElements reads a schema's tree, which is a list with each group before its children.
func checkElements(in *thrift.TCompactProtocol) error {
	type group struct{ children, path int }
	var open []group
	owed, paths := 0, 0
	_, left, err := in.ReadListBegin(context.Background())
	if err != nil {
		return err
	}
	for ; left > 0; left-- {
		name, children, err := readElement(in)
		if err != nil {
			return err
		}
		path := len(name) + stepBytes
		if len(open) > 0 {
			parent := &open[len(open)-1]
			path, owed = path+parent.path, owed-1
			if parent.children--; parent.children == 0 {
				open = open[:len(open)-1]
			}
		}
		if owed += int(children); children < 0 || owed >= left {
			return errors.New("its schema has fewer fields than it says")
		}
		if paths += path; paths > maxPaths {
			return fmt.Errorf("its schema is too deep or wide: the paths of its fields pass the limit of %d MiB", maxPaths>>20)
		}
		if children > 0 {
			open = append(open, group{int(children), path})
		}
	}
	return nil
}

func readElement(in *thrift.TCompactProtocol) (name string, children int32, err error) {
	err = eachField(in, func(id int16, typ thrift.TType) (err error) {
		switch {
		case id == nameField && typ == thrift.STRING:
			name, err = in.ReadString(context.Background())
		case id == childrenField && typ == thrift.I32:
			children, err = in.ReadI32(context.Background())
		default:
			err = in.Skip(context.Background(), typ)
		}
		return err
	})
	return name, children, err
}

// eachField reads a struct. The function must read or skip the field's value.
func eachField(in *thrift.TCompactProtocol, read func(id int16, typ thrift.TType) error) error {
	if _, err := in.ReadStructBegin(context.Background()); err != nil {
		return err
	}
	for {
		_, typ, id, err := in.ReadFieldBegin(context.Background())
		if err != nil {
			return err
		}
		if typ == thrift.STOP {
			return in.ReadStructEnd(context.Background())
		}
		if err := read(id, typ); err != nil {
			return err
		}
	}
}
