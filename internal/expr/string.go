package expr

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/internal/types"
)

// Database is the name of the one database.
const Database = "default_database"

func stringFunctions() []function {
	database := function{name: "CURRENT_DATABASE", doc: "The name of the one database, '" + Database + "'.",
		expand: func([]Expr) (Expr, error) { return literalOf(types.String().Required(), Database), nil }}
	return slices.Concat(cuttingFunctions(), joiningFunctions(), letterFunctions(), splittingFunctions(),
		encodingFunctions(), urlFunctions(), printfFunctions(), []function{database})
}

// maxGrownText bounds a value that a function makes much longer than its arguments.
const maxGrownText = 16 << 20

var errTextTooLong = fmt.Errorf("the result would be longer than %d MiB", maxGrownText>>20)

// bySite makes a binder anew for each call, so that its functions of values may share state.
func bySite(bind func(s *site) binder) binder {
	return func(s *site) (kernel, error) { return bind(s)(s) }
}

// varCharLike is the rule of a function that returns part of argument i.
func varCharLike(i int) typeRule {
	return func(args []Expr) (types.Type, error) {
		return types.Sized(types.VarChar, max(args[i].Type().Precision, 1)), nil
	}
}

func cuttingFunctions() []function {
	count, toTheEnd := ofKind(types.Int), Integer(math.MaxInt32)
	trim := func(name, where string, returns typeRule, cut func(s, set string) string) function {
		return function{name: name, args: "STRING, STRING?", coerce: defaults(2, Text(" ")), returns: returns, kernel: pure2(cut),
			doc: "Removes spaces, or any of the given characters, from " + where + "."}
	}
	return []function{
		{name: "CHAR_LENGTH", aliases: []string{"CHARACTER_LENGTH"}, args: "STRING", returns: count,
			doc:    "The number of characters. In all string functions a character is a Unicode code point, although Flink counts an emoji twice in LPAD, RPAD, OVERLAY, PRINTF and REGEXP_INSTR.",
			kernel: pure1(func(s string) int32 { return int32(utf8.RuneCountInString(s)) })},
		{name: "SUBSTRING", aliases: []string{"SUBSTR"}, args: "STRING, INT, INT?", coerce: defaults(3, toTheEnd),
			returns: varCharLike(0), nulls: maybeNull, kernel: map3(substring),
			doc: "`SUBSTRING(s FROM start [FOR length])`. The first character is 1, and a negative start counts from the end. NULL for a negative length."},
		{name: "LEFT", args: "STRING, INT", returns: varCharLike(0), doc: "The first n characters.",
			kernel: pure2(func(s string, n int32) string { return s[:skipChars(s, int(n))] })},
		{name: "RIGHT", args: "STRING, INT", returns: varCharLike(0), doc: "The last n characters.",
			kernel: pure2(func(s string, n int32) string { return s[skipChars(s, utf8.RuneCountInString(s)-int(n)):] })},
		{name: "TRIM", args: "SYMBOL, STRING, STRING", returns: varCharLike(2), kernel: bindTrim,
			doc:   "`TRIM([BOTH | LEADING | TRAILING] [characters FROM] s)` removes spaces, or any of the characters, from the ends.",
			spell: func(_ *Call, a []string) string { return "TRIM(" + a[0] + " " + a[1] + " FROM " + a[2] + ")" }},
		trim("LTRIM", "the start", varCharLike(0), strings.TrimLeft),
		trim("RTRIM", "the end", varCharLike(0), strings.TrimRight),
		trim("BTRIM", "both ends", always(types.String()), strings.Trim),
		{name: "POSITION", aliases: []string{"LOCATE"}, args: "STRING, STRING, INT?", coerce: defaults(3, Integer(1)), returns: count,
			doc:    "`POSITION(part IN s [FROM start])` or `LOCATE(part, s [, start])`: where the part first is, or 0.",
			kernel: map3(func(part, s string, from int32) (int32, error) { return positionFrom(s, part, from), nil })},
		{name: "INSTR", args: "STRING, STRING, INT?, INT?", coerce: defaults(4, Integer(1), Integer(1)), returns: count, kernel: map4(instr),
			doc: "`INSTR(s, part [, start [, n]])`: where the part is for the nth time, or 0. A negative start searches back from the end."},
		{name: "STARTSWITH", args: "STRING|BYTES, STRING|BYTES", returns: ofKind(types.Boolean), kernel: pure2(strings.HasPrefix),
			doc: "Whether the first begins with the second."},
		{name: "ENDSWITH", args: "STRING|BYTES, STRING|BYTES", returns: ofKind(types.Boolean), kernel: pure2(strings.HasSuffix),
			doc: "Whether the first ends with the second."},
	}
}

// skipChars returns the offset of the character that follows the first n, or len(s).
func skipChars(s string, n int) int {
	if n >= len(s) {
		return len(s)
	}
	for at := range len(s) {
		if utf8.RuneStart(s[at]) {
			if n--; n < 0 {
				return at
			}
		}
	}
	return len(s)
}

func substring(s string, start, length int32) (string, error) {
	if length < 0 {
		return "", errNull
	}
	skip := int(start) - 1
	if start < 0 {
		if skip = utf8.RuneCountInString(s) + int(start); skip < 0 {
			return "", nil
		}
	}
	s = s[skipChars(s, skip):]
	return s[:skipChars(s, int(length))], nil
}

func bindTrim(s *site) (kernel, error) {
	cut := strings.Trim
	switch s.args[0] {
	case Symbol("LEADING"):
		cut = strings.TrimLeft
	case Symbol("TRAILING"):
		cut = strings.TrimRight
	}
	return map2(func(set, text string) (string, error) { return cut(text, set), nil })(s)
}

func positionFrom(s, part string, from int32) int32 {
	if part == "" {
		return 1
	}
	skipped := skipChars(s, int(from)-1)
	at := strings.Index(s[skipped:], part)
	if at < 0 {
		return 0
	}
	return int32(utf8.RuneCountInString(s[:skipped+at])) + 1
}

func instr(s, part string, start, nth int32) (int32, error) {
	switch {
	case nth <= 0:
		return 0, fmt.Errorf("there is no occurrence %d; the first is 1", nth)
	case start == 0:
		return 0, nil
	case part == "" && start > 0:
		return 1, nil
	case part == "":
		return int32(utf8.RuneCountInString(s)) + 1, nil
	}
	at := skipChars(s, int(start)-1) - 1
	if start < 0 {
		at = skipChars(s, utf8.RuneCountInString(s)+int(start)+1) - len(part) + 1
	}
	for range nth {
		var found int
		if start > 0 {
			if found = strings.Index(s[at+1:], part); found >= 0 {
				found += at + 1
			}
		} else {
			found = strings.LastIndex(s[:at+len(part)-1], part)
		}
		if at = found; at < 0 {
			return 0, nil
		}
	}
	return int32(utf8.RuneCountInString(s[:at])) + 1, nil
}

func joiningFunctions() []function {
	text := always(types.String())
	return []function{
		{name: "||", args: "STRING, STRING", operator: true, returns: joinedType, kernel: plain(concatenate), doc: "One string after the other."},
		{name: "CONCAT", args: "STRING, STRING...", returns: text, kernel: plain(concatenate), doc: "The strings one after another; NULL if any is NULL."},
		{name: "CONCAT_WS", args: "STRING, STRING...", returns: text, kernel: plain(concatenateWith),
			doc: "The strings that are not NULL, with the first argument between them."},
		{name: "REPEAT", args: "STRING, INT", returns: text, doc: "The string n times. This and the other functions that lengthen text fail past 16 MiB.",
			kernel: text2(func(dst []byte, s string, n int32) ([]byte, error) { return appendRepeated(dst, s, int(n)) })},
		{name: "LPAD", args: "STRING, INT, STRING", returns: text, nulls: maybeNull, kernel: text3(padder(true)),
			doc: "Cuts to a length, or fills up to it on the left. NULL for a negative length or an empty filler."},
		{name: "RPAD", args: "STRING, INT, STRING", returns: text, nulls: maybeNull, kernel: text3(padder(false)),
			doc: "Cuts to a length, or fills up to it on the right. NULL for a negative length or an empty filler."},
		{name: "REPLACE", args: "STRING, STRING, STRING", returns: text, kernel: text3(appendReplaced), doc: "Replaces each occurrence of the second by the third."},
		{name: "OVERLAY", args: "STRING, STRING, INT, INT", returns: overlaidType, kernel: text4(appendOverlaid),
			doc: "`OVERLAY(s PLACING new FROM start [FOR length])` replaces characters. As in Flink, a length below 1 drops the rest of s."},
		{name: "OVERLAY", args: "STRING, STRING, INT", returns: overlaidType,
			kernel: text3(func(dst []byte, s, with string, start int32) ([]byte, error) {
				return appendOverlaid(dst, s, with, start, int32(utf8.RuneCountInString(with)))
			})},
		{name: "ELT", args: "BIGINT, STRING, STRING...", returns: chosenType, nulls: maybeNull, kernel: plain(chooseString),
			doc: "The nth of the strings that follow, or NULL."},
		{name: "ELT", args: "BIGINT, BYTES, BYTES...", returns: chosenType, nulls: maybeNull, kernel: plain(chooseString)},
	}
}

func joinedType(args []Expr) (types.Type, error) {
	a, b := args[0].Type(), args[1].Type()
	length := int64(a.Precision) + int64(b.Precision)
	if length >= types.MaxLength {
		return types.String(), nil
	}
	return types.Sized(max(a.Kind, b.Kind), int(length)), nil
}

func overlaidType(args []Expr) (types.Type, error) {
	t, err := joinedType(args)
	return types.Sized(types.VarChar, max(t.Precision, 1)), err
}

func chosenType(args []Expr) (types.Type, error) {
	t, _ := types.Common(typesOf(args[1:])...)
	if t.Kind == types.Char {
		t.Kind = types.VarChar
	}
	return t, nil
}

func stringViews(args []arrow.Array) []view[string] {
	parts := make([]view[string], len(args))
	for i, arg := range args {
		parts[i].load(arg)
	}
	return parts
}

func concatenate(f *frame, form arrow.DataType, args []arrow.Array) arrow.Array {
	parts := stringViews(args)
	return textRows(f, form, f.present(args...), func(dst []byte, row int) ([]byte, error) {
		for i, most := 0, len(dst)+maxValue; i < len(parts); i++ {
			part := parts[i].at(row)
			if len(dst)+len(part) > most {
				return nil, errValueTooLong
			}
			dst = append(dst, part...)
		}
		return dst, nil
	})
}

func concatenateWith(f *frame, form arrow.DataType, args []arrow.Array) arrow.Array {
	parts := stringViews(args)
	return textRows(f, form, f.present(args[0]), func(dst []byte, row int) ([]byte, error) {
		separator, most := "", len(dst)+maxValue // past which textRows refuses the result
		for i := 1; i < len(parts) && len(dst) <= most; i++ {
			if !parts[i].isNull(row) {
				dst, separator = append(append(dst, separator...), parts[i].at(row)...), parts[0].at(row)
			}
		}
		return dst, nil
	})
}

func chooseString(f *frame, form arrow.DataType, args []arrow.Array) arrow.Array {
	index, choices := viewOf[int64](args[0]), stringViews(args[1:])
	return mapRows(f, form, f.present(args[0]), func(row int) (string, error) {
		if n := index.at(row); n >= 1 && n <= int64(len(choices)) && !choices[n-1].isNull(row) {
			return choices[n-1].at(row), nil
		}
		return "", errNull
	})
}

func appendRepeated(dst []byte, s string, times int) ([]byte, error) {
	if times <= 0 || s == "" {
		return dst, nil
	}
	if times > 1 && times > maxGrownText/len(s) {
		return nil, errTextTooLong
	}
	dst = slices.Grow(dst, times*len(s))
	for range times {
		dst = append(dst, s...)
	}
	return dst, nil
}

func padder(left bool) func(dst []byte, s string, length int32, filler string) ([]byte, error) {
	return func(dst []byte, s string, length int32, filler string) ([]byte, error) {
		if length < 0 || filler == "" {
			return nil, errNull
		}
		s = s[:skipChars(s, int(length))]
		missing, cycle := max(int(length)-utf8.RuneCountInString(s), 0), utf8.RuneCountInString(filler)
		if !left {
			dst, s = append(dst, s...), ""
		}
		dst, err := appendRepeated(dst, filler, missing/cycle)
		return append(append(dst, filler[:skipChars(filler, missing%cycle)]...), s...), err
	}
}

func appendReplaced(dst []byte, s, old, with string) ([]byte, error) {
	count := strings.Count(s, old)
	if count*(len(with)-len(old)) > maxGrownText {
		return nil, errTextTooLong
	}
	for i := range count {
		at := strings.Index(s, old)
		if old == "" && i > 0 {
			_, at = utf8.DecodeRuneInString(s)
		}
		dst, s = append(append(dst, s[:at]...), with...), s[at+len(old):]
	}
	return append(dst, s...), nil
}

func appendOverlaid(dst []byte, s, with string, start, length int32) ([]byte, error) {
	at := skipChars(s, int(start)-1)
	if start <= 0 || at == len(s) {
		return append(dst, s...), nil
	}
	if dst, s = append(append(dst, s[:at]...), with...), s[at:]; length <= 0 {
		return dst, nil
	}
	return append(dst, s[skipChars(s, int(length)):]...), nil
}
