package expr

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// A kernel computes a call for the frame's rows. Each argument, and the result, has a value for
// each row or a single one for all (see maskOf).
//
// The helpers below make kernels from functions of single values. In all of them a NULL argument
// gives NULL without a call, and a returned error is the row's fault, unless it is errNull.
//
//	pure1, pure2     a cheap function that cannot fail, even on the arbitrary value under a NULL
//	map1 … map4      any function; a returned string is copied, so it may be part of an argument
//	text1 … text4    a function that appends its text or binary result to dst
//	mapRows          any number of arguments, read through views
//	textRows         the same, appending
//	buildRows        the same, for a nested result
type kernel func(f *frame, args []arrow.Array) arrow.Array

// A binder makes the kernel for one call in one Program, so the kernel may keep state. To look at
// the site first, write a binder that ends in `return map1(…)(s)`.
type binder func(s *site) (kernel, error)

// site is the call that a kernel is made for. Its constant arguments are Literals: see Constant.
type site struct {
	args   []Expr
	result types.Type
	zone   *time.Location
}

// errNull makes a row's result NULL.
var errNull = errors.New("the result is NULL")

// maxValue bounds any text, array or map that is built, since joining a value to itself doubles it at each step.
const maxValue = 128 << 20

var (
	errValueTooLong = fmt.Errorf("the result would be longer than %d MiB", maxValue>>20)
	errTooLong      = errors.New("the results for one batch pass 2 GiB")
)

// reject handles the error of a row, and returns valid without that row.
func (f *frame) reject(valid bitmap, row int, err error) bitmap {
	if !errors.Is(err, errNull) {
		f.fail(row, err)
	}
	return valid.without(row, f.rows)
}

// mapRows calls value for each row of valid, which comes from f.present.
func mapRows[R Scalar](f *frame, form arrow.DataType, valid bitmap, value func(row int) (R, error)) arrow.Array {
	out := make([]R, f.rows)
	for row := range out {
		if !valid.has(row) {
			continue
		}
		if v, err := value(row); err != nil {
			valid = f.reject(valid, row, err)
		} else {
			out[row] = v
		}
	}
	return arrayOf(form, out, valid)
}

// textRows calls appendValue for each row of valid. dst holds the earlier rows: leave them alone.
func textRows(f *frame, form arrow.DataType, valid bitmap, appendValue func(dst []byte, row int) ([]byte, error)) arrow.Array {
	const sample = 32 // rows by which the size of all is guessed
	offsets, data := make([]int32, f.rows+1), make([]byte, 0, 16*min(f.rows, sample))
	for row := range f.rows {
		if row == sample {
			data = append(make([]byte, 0, len(data)+min(len(data)*f.rows/(sample-4), 8<<20)), data...)
		}
		if valid.has(row) && !f.full {
			longer, err := appendValue(data, row)
			switch {
			case err != nil:
			case f.room > 0 && len(longer) > f.room:
				f.full, err = true, errNull
			case len(longer)-len(data) > maxValue:
				err = errValueTooLong
			case len(longer) > math.MaxInt32:
				err = errTooLong
			}
			if err != nil {
				valid = f.reject(valid, row, err)
			} else {
				data = longer
			}
		}
		offsets[row+1] = int32(len(data))
	}
	return column.OfStrings(form, column.Strings{Offsets: offsets, Data: data}, valid.bytes())
}

// buildRows calls build for each row of valid, which appends one value to out.
func buildRows(f *frame, form arrow.DataType, valid bitmap, build func(out *column.Builder, row int) error) arrow.Array {
	out := column.NewBuilder(form)
	for row := range f.rows {
		if !valid.has(row) {
			out.AppendNull()
		} else if err := build(out, row); err != nil {
			valid = f.reject(valid, row, err)
			out.Truncate(row)
			out.AppendNull()
		}
	}
	return out.Finish()
}

// plain is the binder of a kernel that needs only the form of its result.
func plain(run func(f *frame, form arrow.DataType, args []arrow.Array) arrow.Array) binder {
	return func(s *site) (kernel, error) {
		form := s.result.Arrow()
		return func(f *frame, args []arrow.Array) arrow.Array { return run(f, form, args) }, nil
	}
}

func pure1[A, R Scalar](fn func(A) R) binder {
	return plain(func(f *frame, form arrow.DataType, args []arrow.Array) arrow.Array {
		a, mask, out := valuesOf[A](args[0], nil), maskOf(args[0]), make([]R, f.rows)
		for row := range out {
			out[row] = fn(a[row&mask])
		}
		return arrayOf(form, out, f.present(args...))
	})
}

func pure2[A, B, R Scalar](fn func(A, B) R) binder {
	return plain(func(f *frame, form arrow.DataType, args []arrow.Array) arrow.Array {
		a, b, out := viewOf[A](args[0]), viewOf[B](args[1]), make([]R, f.rows)
		for row := range out {
			out[row] = fn(a.values[row&a.mask], b.values[row&b.mask])
		}
		return arrayOf(form, out, f.present(args...))
	})
}

// views are the arguments of a kernel, kept from batch to batch for their memory.
type views[A, B, C, D Scalar] struct {
	a view[A]
	b view[B]
	c view[C]
	d view[D]
}

// viewing is the binder of a kernel that reads its first n arguments through views.
func viewing[A, B, C, D Scalar](n int, run func(*frame, arrow.DataType, bitmap, *views[A, B, C, D]) arrow.Array) binder {
	return func(s *site) (kernel, error) {
		form, v := s.result.Arrow(), new(views[A, B, C, D])
		loads := []func(arrow.Array){v.a.load, v.b.load, v.c.load, v.d.load}[:n]
		// Symbols are skipped, so a function of values sees only the values.
		var positions []int
		for i, arg := range s.args {
			if _, ok := arg.(Symbol); !ok {
				positions = append(positions, i)
			}
		}
		return func(f *frame, args []arrow.Array) arrow.Array {
			for i, load := range loads {
				load(args[positions[i]])
			}
			return run(f, form, f.present(args...), v)
		}, nil
	}
}

func map1[A, R Scalar](fn func(A) (R, error)) binder {
	return viewing(1, func(f *frame, form arrow.DataType, valid bitmap, v *views[A, bool, bool, bool]) arrow.Array {
		return mapRows(f, form, valid, func(i int) (R, error) { return fn(v.a.at(i)) })
	})
}

func map2[A, B, R Scalar](fn func(A, B) (R, error)) binder {
	return viewing(2, func(f *frame, form arrow.DataType, valid bitmap, v *views[A, B, bool, bool]) arrow.Array {
		return mapRows(f, form, valid, func(i int) (R, error) { return fn(v.a.at(i), v.b.at(i)) })
	})
}

func map3[A, B, C, R Scalar](fn func(A, B, C) (R, error)) binder {
	return viewing(3, func(f *frame, form arrow.DataType, valid bitmap, v *views[A, B, C, bool]) arrow.Array {
		return mapRows(f, form, valid, func(i int) (R, error) { return fn(v.a.at(i), v.b.at(i), v.c.at(i)) })
	})
}

func map4[A, B, C, D, R Scalar](fn func(A, B, C, D) (R, error)) binder {
	return viewing(4, func(f *frame, form arrow.DataType, valid bitmap, v *views[A, B, C, D]) arrow.Array {
		return mapRows(f, form, valid, func(i int) (R, error) { return fn(v.a.at(i), v.b.at(i), v.c.at(i), v.d.at(i)) })
	})
}

func text1[A Scalar](fn func(dst []byte, a A) ([]byte, error)) binder {
	return viewing(1, func(f *frame, form arrow.DataType, valid bitmap, v *views[A, bool, bool, bool]) arrow.Array {
		return textRows(f, form, valid, func(dst []byte, i int) ([]byte, error) { return fn(dst, v.a.at(i)) })
	})
}

func text2[A, B Scalar](fn func(dst []byte, a A, b B) ([]byte, error)) binder {
	return viewing(2, func(f *frame, form arrow.DataType, valid bitmap, v *views[A, B, bool, bool]) arrow.Array {
		return textRows(f, form, valid, func(dst []byte, i int) ([]byte, error) { return fn(dst, v.a.at(i), v.b.at(i)) })
	})
}

func text3[A, B, C Scalar](fn func(dst []byte, a A, b B, c C) ([]byte, error)) binder {
	return viewing(3, func(f *frame, form arrow.DataType, valid bitmap, v *views[A, B, C, bool]) arrow.Array {
		return textRows(f, form, valid, func(dst []byte, i int) ([]byte, error) {
			return fn(dst, v.a.at(i), v.b.at(i), v.c.at(i))
		})
	})
}

func text4[A, B, C, D Scalar](fn func(dst []byte, a A, b B, c C, d D) ([]byte, error)) binder {
	return viewing(4, func(f *frame, form arrow.DataType, valid bitmap, v *views[A, B, C, D]) arrow.Array {
		return textRows(f, form, valid, func(dst []byte, i int) ([]byte, error) {
			return fn(dst, v.a.at(i), v.b.at(i), v.c.at(i), v.d.at(i))
		})
	})
}

// defaults is a coerce that fills in optional arguments: values are those of the last parameters
// of a function that has n.
func defaults(n int, values ...Expr) func([]Expr) ([]Expr, error) {
	return func(args []Expr) ([]Expr, error) { return append(args, values[len(values)-(n-len(args)):]...), nil }
}

// memo remembers what compile made of recent patterns, so a constant one is compiled once.
// Call it inside a binder: the result is for one goroutine.
func memo[T any](compile func(pattern string) (T, error)) func(pattern string) (T, error) {
	const most = 256
	type entry struct {
		pattern string
		value   T
		err     error
	}
	var last *entry
	known := make(map[string]*entry)
	return func(pattern string) (T, error) {
		if last != nil && last.pattern == pattern {
			return last.value, last.err
		}
		if last = known[pattern]; last == nil {
			if len(known) == most {
				clear(known)
			}
			last = &entry{pattern: strings.Clone(pattern)}
			last.value, last.err = compile(last.pattern)
			known[last.pattern] = last
		}
		return last.value, last.err
	}
}
