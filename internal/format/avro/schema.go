package avro

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/types"
)

type node = avro.SchemaNode

// schema is a parsed schema in which a name leads to its definition.
type schema struct {
	text  string
	root  *node
	named map[string]*node
}

// parseWritten parses the schema that data was written with, after those that it refers to. Reading
// needs none of its defaults, and registries and files hold defaults and names that break Avro's rules.
func parseWritten(texts ...string) (*schema, error) {
	bare := slices.Clone(texts)
	for i, text := range texts {
		var tree any
		if json.Unmarshal([]byte(text), &tree) == nil {
			dropDefaults(tree)
			encoded, _ := json.Marshal(tree) // it came from JSON
			bare[i] = string(encoded)
		}
	}
	return parseAll(bare, avro.WithLaxNames(nil))
}

func dropDefaults(tree any) {
	switch tree := tree.(type) {
	case object:
		delete(tree, "default")
		for _, child := range tree {
			dropDefaults(child)
		}
	case []any:
		for _, child := range tree {
			dropDefaults(child)
		}
	}
}

func parseSchema(text string) (*schema, error) { return parseAll([]string{text}) }

func parseAll(texts []string, options ...avro.SchemaOpt) (*schema, error) {
	s := &schema{named: map[string]*node{}}
	var cache avro.SchemaCache
	for _, text := range texts {
		parsed, err := cache.Parse(text, options...)
		if err != nil {
			return nil, err
		}
		s.text, s.root = text, parsed.Root()
		s.index(s.root, "")
	}
	return s, nil
}

var integers = []string{"int", "long"}

// annotated lists the types that each logical type is taken on. A time on an integer of the wrong
// width keeps its unit, which would otherwise be read as milliseconds.
var annotated = map[string][]string{
	"decimal": {"bytes", "fixed"}, "big-decimal": {"bytes"}, "uuid": {"string", "fixed"}, "duration": {"fixed"},
	"date": integers, "time-millis": integers, "time-micros": integers,
	"timestamp-millis": integers, "timestamp-micros": integers, "timestamp-nanos": integers,
	"local-timestamp-millis": integers, "local-timestamp-micros": integers, "local-timestamp-nanos": integers,
}

func isBinaryUUID(n *node) bool { return n.LogicalType == "uuid" && n.Type == "fixed" && n.Size == 16 }

// index notes the definitions under n, and gives each reference its full name. It drops a logical
// type that is unknown or misplaced, as the specification asks.
func (s *schema) index(n *node, namespace string) {
	if !slices.Contains(annotated[n.LogicalType], n.Type) {
		n.LogicalType = ""
	}
	switch n.Type {
	case "record", "error", "enum", "fixed":
		name := qualify(n.Name, n.Namespace)
		s.named[name], namespace = n, name[:max(strings.LastIndexByte(name, '.'), 0)]
		for i := range n.Fields {
			s.index(&n.Fields[i].Type, namespace)
		}
	case "array":
		s.index(n.Items, namespace)
	case "map":
		s.index(n.Values, namespace)
	case "union":
		for i := range n.Branches {
			s.index(&n.Branches[i], namespace)
		}
	default:
		if name := qualify(n.Type, namespace); s.named[name] != nil {
			n.Type = name
		}
	}
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// resolve follows a reference. Flink names its records "record", so a definition is never one.
func (s *schema) resolve(n *node) *node {
	if definition := s.named[n.Type]; definition != nil && n.Name == "" {
		return definition
	}
	return n
}

func isRecord(n *node) bool { return n.Type == "record" || n.Type == "error" }

func describe(n *node) string { return strings.TrimSpace("Avro " + n.Type + " " + n.LogicalType) }

// fieldOf finds a column among a record's fields, by name and then by alias.
func fieldOf(n *node, name string) int {
	if i := slices.IndexFunc(n.Fields, func(f avro.SchemaField) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(n.Fields, func(f avro.SchemaField) bool { return slices.Contains(f.Aliases, name) })
}

// unitsPerSecond is 0 for a type that is no time or timestamp.
func unitsPerSecond(n *node) int64 {
	return map[string]int64{"millis": 1e3, "micros": 1e6, "nanos": 1e9}[n.LogicalType[strings.LastIndexByte(n.LogicalType, '-')+1:]]
}

type object = map[string]any

// derive returns the schema that Flink gives a table, names included, so that a registry finds the two the same.
func derive(columns []connector.Field, legacy bool) (*schema, error) {
	root, err := deriveType(types.RowOf(columns...).Required(), "org.apache.flink.avro.generated.record", legacy)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(root) // holds only text, numbers and nil
	s, err := parseSchema(string(text))
	if err != nil {
		return nil, fmt.Errorf("the table's columns make no Avro schema, whose names hold only letters, digits and '_': %w", err)
	}
	return s, nil
}

func deriveType(t connector.Type, name string, legacy bool) (derived any, err error) {
	switch {
	case t.Kind == types.Row:
		fields := []any{}
		for _, f := range t.Fields {
			field := object{"name": f.Name}
			if field["type"], err = deriveType(f.Type, name+"_"+f.Name, legacy); err != nil {
				return nil, fmt.Errorf("column %s: %w", f.Name, err)
			}
			if fields = append(fields, field); !f.Type.NotNull {
				field["default"] = nil
			}
		}
		derived = object{"type": "record", "name": name, "fields": fields}
	case t.Kind == types.Array:
		derived, err = deriveType(t.Element(), name, legacy)
		derived = object{"type": "array", "items": derived}
	case t.IsNested():
		if !t.Element().IsText() {
			return nil, fmt.Errorf("the keys of an Avro map are text, and not %s", t.Element())
		}
		derived, err = deriveType(t.Value(), name, legacy)
		derived = object{"type": "map", "values": derived}
	case t.IsTimestamp():
		logical := "timestamp-" + []string{"millis", "micros", "nanos"}[max(t.Precision-1, 0)/3]
		if t.Kind == types.Timestamp && !legacy {
			logical = "local-" + logical
		}
		derived = object{"type": "long", "logicalType": logical}
	default:
		derived = map[types.Kind]any{
			types.Boolean: "boolean", types.TinyInt: "int", types.SmallInt: "int", types.Int: "int", types.BigInt: "long",
			types.Float: "float", types.Double: "double", types.Char: "string", types.VarChar: "string", types.Binary: "bytes", types.VarBinary: "bytes",
			types.Date: object{"type": "int", "logicalType": "date"}, types.Time: object{"type": "int", "logicalType": "time-millis"},
			types.Decimal: object{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale},
		}[t.Kind]
		if derived == nil {
			return nil, fmt.Errorf("there is no Avro type for %s", t)
		}
	}
	if !t.NotNull {
		derived = []any{"null", derived}
	}
	return derived, err
}
