package json

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/types"
)

// Read passes a value that is at hand, with no space before it, and appends it. It is not null.
type Read func(s *Scanner, b *column.Builder) error

// reader reads a value that may be null.
type reader struct {
	present Read
	notNull bool
}

func (r reader) read(s *Scanner, b *column.Builder) error {
	if s.Peek() != 'n' {
		return r.present(s, b)
	}
	if _, err := s.word(); err != nil {
		return err
	}
	if r.notNull {
		return format.ErrNull
	}
	b.AppendNull()
	return nil
}

// CheckReadable refuses the types that JSON cannot give.
func CheckReadable(fields []connector.Field) error {
	return checkKeys(fields, types.Type.IsText)
}

// checkKeys refuses a map, at any depth, whose key is not allowed.
func checkKeys(fields []connector.Field, allowed func(types.Type) bool) error {
	for _, f := range fields {
		t := f.Type
		if (t.Kind == types.Map || t.Kind == types.Multiset) && !allowed(t.Element()) {
			return fmt.Errorf("%q: JSON cannot hold a %s, because the keys of an object are strings", f.Name, t)
		}
		if err := checkKeys(t.Fields, allowed); err != nil {
			return fmt.Errorf("%q: %w", f.Name, err)
		}
	}
	return nil
}

// TextReader returns a reader of values that are each a JSON text, for use in other formats.
func (r Rules) TextReader(t types.Type) format.ReadText {
	var s Scanner
	value := r.reader(nil, t)
	return func(b *column.Builder, text []byte) error {
		s.Begin(text)
		if err := value.read(&s, b); err != nil {
			return err
		}
		return s.End()
	}
}

func within(path []string, name string) []string { return append(slices.Clip(path), name) }

func (r Rules) reader(path []string, t types.Type) reader {
	present := r.presentReader(path, t)
	if r.Override != nil {
		present = r.Override(path, t, present)
	}
	if r.Lenient && !t.NotNull {
		present = orNull(present)
	}
	return reader{present, t.NotNull}
}

// orNull reads NULL in place of valid JSON that does not fit.
func orNull(read Read) Read {
	return func(s *Scanner, b *column.Builder) error {
		start, n := s.at, b.Len()
		if read(s, b) == nil {
			return nil
		}
		b.Truncate(n)
		b.AppendNull()
		s.at = start
		return s.Skip()
	}
}

func (r Rules) presentReader(path []string, t types.Type) Read {
	switch t.Kind {
	case types.Char, types.VarChar:
		return readString
	case types.TinyInt:
		return integerReader[int8](t)
	case types.SmallInt:
		return integerReader[int16](t)
	case types.Int:
		return integerReader[int32](t)
	case types.BigInt:
		return integerReader[int64](t)
	case types.Array:
		return arrayReader(r.reader(within(path, ""), t.Element()))
	case types.Map, types.Multiset:
		m := &mapReader{value: r.reader(within(path, ""), t.Value()), last: map[string]int{}}
		return m.read
	case types.Row:
		row, fields := r.rowReader(path, t.Fields, "field"), make(column.Builders, len(t.Fields))
		return func(s *Scanner, b *column.Builder) error {
			if len(fields) > 0 && fields[0] != b.Child(0) {
				for i := range fields {
					fields[i] = b.Child(i)
				}
			}
			if err := row.Read(s, fields); err != nil {
				return err
			}
			b.Close()
			return nil
		}
	}
	return scalarReader(t)
}

func scalarReader(t types.Type) Read {
	read, onlyStrings := format.TextReader(t), t.IsBinary()
	return func(s *Scanner, b *column.Builder) error {
		if onlyStrings && s.Peek() != '"' {
			return s.mismatch("a string of base64")
		}
		text, err := s.Scalar()
		if err != nil {
			return err
		}
		if len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ') {
			text = bytes.TrimSpace(text)
		}
		return read(b, text)
	}
}

// integerReader reads plain digits as it passes them, and leaves other spellings to slower code.
func integerReader[T int8 | int16 | int32 | int64](t types.Type) Read {
	const safeDigits = 18
	read := format.TextReader(t)
	return func(s *Scanner, b *column.Builder) error {
		rest, size, n := s.data[s.at:], 0, int64(0)
		for ; size < len(rest) && rest[size]-'0' <= 9; size++ {
			n = n*10 + int64(rest[size]-'0')
		}
		if size > 0 && size <= safeDigits && size < len(rest) && rest[size] != '.' && rest[size]|0x20 != 'e' &&
			(rest[0] != '0' || size == 1) && int64(T(n)) == n {
			s.at += size
			column.Append(b, T(n))
			return nil
		}
		text, err := s.Scalar()
		if err != nil {
			return err
		}
		if rest[0] != '"' && bytes.ContainsAny(text, ".eE") {
			text = WholeNumber(text)
		}
		return read(b, bytes.TrimSpace(text))
	}
}

// WholeNumber respells 1e3 or 1000.00 as 1000, and leaves alone a number that is not whole.
func WholeNumber(text []byte) []byte {
	if whole, err := types.ParseDecimal(text, types.MaxPrecision, 0); err == nil && types.IsWhole(text) {
		return types.AppendDecimal(nil, whole, 0)
	}
	return text
}

// readString reads any value as text: a string without its quotes, and the rest as compact JSON.
func readString(s *Scanner, b *column.Builder) error {
	var text []byte
	var err error
	switch s.Peek() {
	case '"':
		text, err = s.string()
	case '{', '[':
		return readCompact(s, b)
	default:
		text, err = s.word()
	}
	if err == nil {
		b.AppendBytes(text)
	}
	return err
}

func readCompact(s *Scanner, b *column.Builder) error {
	raw, err := s.Raw()
	if err != nil {
		return err
	}
	dst, end := b.BeginString(len(raw)), s.at
	for s.at -= len(raw); s.at < end; {
		if c := s.Peek(); c != '"' {
			dst = append(dst, c)
			s.at++
			continue
		}
		text, err := s.string()
		if err != nil {
			return err
		}
		if dst, err = appendString(dst, text, false); err != nil {
			return err
		}
	}
	b.EndString(dst)
	return nil
}

func arrayReader(element reader) Read {
	return func(s *Scanner, b *column.Builder) error {
		elements, position := b.Child(0), 0
		err := s.Elements(func() error {
			if err := s.growth.Add(elements); err != nil {
				return err
			}
			position++
			if err := element.read(s, elements); err != nil {
				return fmt.Errorf("element %d: %w", position, err)
			}
			return nil
		})
		if err == nil {
			b.Close()
		}
		return err
	}
}

// mapReader goes over an object twice, so that of repeated keys it can keep only the last.
type mapReader struct {
	value   reader
	keys    []byte
	entries []mapEntry
	last    map[string]int // each key's entry; empty between objects
}

type mapEntry struct{ keyStart, keyEnd, valueAt int }

func (m *mapReader) key(e mapEntry) string {
	key := m.keys[e.keyStart:e.keyEnd]
	return unsafe.String(unsafe.SliceData(key), len(key))
}

func (m *mapReader) read(s *Scanner, b *column.Builder) error {
	m.keys, m.entries = m.keys[:0], m.entries[:0]
	err := s.Members(func(name []byte) error {
		m.entries = append(m.entries, mapEntry{len(m.keys), len(m.keys) + len(name), s.at})
		m.keys = append(m.keys, name...)
		if err := s.growth.Add(b.Child(0)); err != nil {
			return err
		}
		return s.Skip()
	})
	if err != nil {
		return err
	}
	for i, e := range m.entries {
		m.last[m.key(e)] = i
	}
	end, pairs := s.at, b.Child(0)
	for i, e := range m.entries {
		key := m.key(e)
		if m.last[key] != i {
			continue
		}
		delete(m.last, key)
		s.at = e.valueAt
		if err := m.value.read(s, pairs.Child(1)); err != nil {
			clear(m.last)
			return fmt.Errorf("key %s: %w", format.Quote([]byte(key)), err)
		}
		pairs.Child(0).AppendString(key)
		pairs.Close()
	}
	s.at = end
	b.Close()
	return nil
}
