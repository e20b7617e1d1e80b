package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pawl-sql/pawl/internal/expr/javatime"
	"github.com/pawl-sql/pawl/internal/types"
)

const usualTimePattern = "yyyy-MM-dd HH:mm:ss"

func temporalConversions() []function {
	text, date := always(types.String()), ofKind(types.Date)
	timestamp, instant := always(types.Sized(types.Timestamp, 3)), always(types.Sized(types.TimestampLTZ, 3))
	strict, lenient := checkConstant(1, strictPattern), checkConstant(1, lenientPattern)
	lenientOrUsual := func(args []Expr) ([]Expr, error) { return lenient(append(args, Text(usualTimePattern))[:2]) }
	return []function{
		{name: "DATE_FORMAT", args: "TIMESTAMP|TIMESTAMP_LTZ, STRING", coerce: strict, returns: text, kernel: bySite(bindFormatTimestamp),
			doc: "Prints by a pattern of Java's DateTimeFormatter, in US English. Unlike in Flink, the letters for a zone work, on a TIMESTAMP_LTZ."},
		{name: "DATE_FORMAT", args: "STRING, STRING", coerce: lenient, returns: text, nulls: maybeNull, kernel: bySite(bindReformat),
			doc: "Reads `yyyy-MM-dd HH:mm:ss`, or gives NULL, and prints by a pattern of Java's SimpleDateFormat. Here the calendar is Gregorian before 1582 too."},
		{name: "FROM_UNIXTIME", args: "BIGINT, STRING?", coerce: lenientOrUsual, returns: text, nulls: maybeNull, kernel: bySite(bindFromUnixTime),
			doc: "Prints seconds since 1970 in the session's zone, by a pattern of SimpleDateFormat."},
		{name: "UNIX_TIMESTAMP", args: "STRING, STRING?", coerce: lenientOrUsual, returns: ofKind(types.BigInt), kernel: bySite(bindUnixTimestamp),
			doc: "Reads a time in the session's zone, by a pattern of SimpleDateFormat, as seconds since 1970. As in Flink, other text gives the least BIGINT. " +
				"A zone in the text must be an offset, UTC, GMT, JST, KST, MSK, or an abbreviation of the US or Europe."},
		{name: "TO_DATE", args: "STRING", returns: date, nulls: maybeNull, kernel: map1(dateOrNull), doc: "Reads `yyyy-MM-dd`, or gives NULL."},
		{name: "TO_DATE", args: "STRING, STRING", coerce: lenient, returns: date, nulls: maybeNull, kernel: bySite(bindToDate),
			doc: "Reads by a pattern of SimpleDateFormat. Other text gives NULL, where Flink gives a meaningless date."},
		{name: "TO_TIMESTAMP", args: "STRING", returns: timestamp, nulls: maybeNull, kernel: bindReadUsual(errNull),
			doc: "Reads `yyyy-MM-dd [HH:mm:ss[.SSS]]`, or gives NULL."},
		{name: "TO_TIMESTAMP", args: "STRING, STRING", coerce: strict, returns: timestamp, nulls: maybeNull, kernel: bySite(bindReadByPattern),
			doc: "Reads by a pattern of DateTimeFormatter, or failing that as above. As in Flink, a zone in the text is ignored. Digits past the milliseconds are always dropped."},
		{name: "TO_TIMESTAMP_LTZ", args: "INTEGER, INT?", coerce: defaults(2, Integer(3)), returns: instant, nulls: maybeNull, kernel: mapIntegers(0, 1, instantOfEpoch),
			doc: "The instant so many milliseconds after 1970, or seconds if the second argument is 0. NULL outside the years 0 to 9999."},
		{name: "TO_TIMESTAMP_LTZ", args: "DECIMAL, INT?", coerce: wholeEpoch, returns: instant, nulls: maybeNull, kernel: map2(instantOfFraction)},
		{name: "TO_TIMESTAMP_LTZ", args: "DOUBLE, INT?", coerce: defaults(2, Integer(3)), returns: instant, nulls: maybeNull, kernel: map2(instantOfFraction)},
		{name: "TO_TIMESTAMP_LTZ", args: "STRING", returns: instant, nulls: maybeNull,
			kernel: bindReadUsual(errors.New("the text is not a time such as 2025-01-02 03:04:05"))},
		{name: "TO_TIMESTAMP_LTZ", args: "STRING, STRING", coerce: strict, returns: instant, nulls: maybeNull, kernel: bySite(bindReadByPattern)},
		{name: "TO_TIMESTAMP_LTZ", args: "STRING, STRING, STRING", coerce: strict, returns: instant, nulls: maybeNull, kernel: bySite(bindReadByPattern),
			doc: "`TO_TIMESTAMP_LTZ(text [, pattern [, zone]])` reads as TO_TIMESTAMP does, in the zone: by default UTC, not the session's. NULL for an unknown zone."},
		{name: "CONVERT_TZ", args: "STRING, STRING, STRING", coerce: knownZones, returns: text, nulls: maybeNull, kernel: bySite(bindConvertZone),
			doc: "Moves `yyyy-MM-dd HH:mm:ss` from one zone to another; NULL for other text. '+08:00' is an offset and an unknown zone is an error, where Flink takes both for UTC."},
	}
}

func strictPattern(text string) (*javatime.Pattern, error) {
	return javatime.Compile(text, javatime.Strict)
}

func lenientPattern(text string) (*javatime.Pattern, error) {
	return javatime.Compile(text, javatime.Lenient)
}

func usualPattern() *javatime.Pattern {
	p, _ := lenientPattern(usualTimePattern)
	return p
}

func bindFormatTimestamp(s *site) binder {
	t := s.args[0].Type()
	zone := s.zoneFor(t)
	compile := memo(func(text string) (*javatime.Pattern, error) {
		p, err := strictPattern(text)
		if err == nil && p.Zoned() && t.Kind == types.Timestamp {
			err = errors.New("a TIMESTAMP has no zone to print; CAST it to TIMESTAMP_LTZ")
		}
		return p, err
	})
	// The rows of a stream mostly follow one another within a second, and so share their text.
	var last struct {
		pattern *javatime.Pattern
		seconds int64
		text    []byte
	}
	return text2(func(dst []byte, ticks int64, pattern string) ([]byte, error) {
		p, err := compile(pattern)
		if err != nil {
			return nil, err
		}
		seconds, nanos := t.SplitTicks(ticks)
		if p.Subsecond() {
			return p.Append(dst, seconds, nanos, zone), nil
		}
		if p != last.pattern || seconds != last.seconds {
			last.pattern, last.seconds, last.text = p, seconds, p.Append(last.text[:0], seconds, 0, zone)
		}
		return append(dst, last.text...), nil
	})
}

func bindReformat(*site) binder {
	usual, compile := usualPattern(), memo(lenientPattern)
	return text2(func(dst []byte, text, pattern string) ([]byte, error) {
		p, err := compile(pattern)
		m, ok := usual.Parse(text)
		if err != nil || !ok {
			return nil, cmp.Or(err, errNull)
		}
		return p.Append(dst, m.Seconds, 0, time.UTC), nil
	})
}

func bindFromUnixTime(s *site) binder {
	compile := memo(lenientPattern)
	return text2(func(dst []byte, seconds int64, pattern string) ([]byte, error) {
		p, err := compile(pattern)
		if err != nil || seconds < -farthestSecond || seconds > farthestSecond {
			return nil, cmp.Or(err, errNull)
		}
		return p.Append(dst, seconds, 0, s.zone), nil
	})
}

// readInstant reads seconds since 1970 as SimpleDateFormat does: in the text's own zone, if it has one.
func readInstant(p *javatime.Pattern, text string, zone *time.Location) (seconds int64, ok bool) {
	m, ok := p.Parse(text)
	if m.Zoned {
		return m.Seconds - int64(m.Offset), ok
	}
	// Of a time that comes twice this takes the later.
	if after := zoneOffset(zone, m.Seconds+types.SecondsPerDay); zoneOffset(zone, m.Seconds-after) == after {
		return m.Seconds - after, ok
	}
	return zonedInstant(zone, m.Seconds), ok
}

func bindUnixTimestamp(s *site) binder {
	compile := memo(lenientPattern)
	return map2(func(text, pattern string) (int64, error) {
		p, err := compile(pattern)
		if err != nil {
			return 0, err
		}
		if seconds, ok := readInstant(p, text, s.zone); ok {
			return seconds, nil
		}
		return math.MinInt64, nil
	})
}

func dateOrNull(text string) (int32, error) {
	if days, err := parseDate(text); err == nil {
		return days, nil
	}
	return 0, errNull
}

func bindToDate(s *site) binder {
	compile := memo(lenientPattern)
	return map2(func(text, pattern string) (int32, error) {
		p, err := compile(pattern)
		if err != nil {
			return 0, err
		}
		seconds, ok := readInstant(p, text, time.UTC)
		days, err := joinDatetime(s.result, seconds, 0)
		if !ok || err != nil {
			return 0, errNull
		}
		return int32(days), nil
	})
}

func bindReadUsual(failure error) binder {
	return bySite(func(s *site) binder {
		return map1(func(text string) (int64, error) {
			if m, err := parseTimestamp(text); err == nil {
				return joinDatetime(s.result, m.Seconds, m.Nanos)
			}
			return 0, failure
		})
	})
}

func bindReadByPattern(s *site) binder {
	compile, zoneNamed := memo(strictPattern), memo(types.ParseZone)
	read := func(text, pattern string, zone *time.Location) (int64, error) {
		p, err := compile(pattern)
		if err != nil {
			return 0, err
		}
		m, ok := p.Parse(text)
		if !ok {
			if m, ok = javatime.ParseSQL(text); !ok {
				return 0, errNull
			}
		}
		return joinDatetime(s.result, zonedInstant(zone, m.Seconds), m.Nanos)
	}
	if len(s.args) == 2 {
		return map2(func(text, pattern string) (int64, error) { return read(text, pattern, time.UTC) })
	}
	return map3(func(text, pattern, zoneName string) (int64, error) {
		zone, err := zoneNamed(zoneName)
		if err != nil {
			return 0, errNull
		}
		return read(text, pattern, zone)
	})
}

// The instants that begin year 0 and end year 9999.
const firstEpochMilli, lastEpochMilli = -62167219200000, 253402300799999

func millisPerEpochUnit(precision int64) (int64, error) {
	switch precision {
	case 0:
		return 1000, nil
	case 3:
		return 1, nil
	}
	return 0, fmt.Errorf("the precision is %d; use 0 for seconds or 3 for milliseconds", precision)
}

func instantOfEpoch(count, precision int64) (int64, error) {
	unit, err := millisPerEpochUnit(precision)
	if err != nil || count < firstEpochMilli/unit || count > lastEpochMilli/unit {
		return 0, cmp.Or(err, errNull)
	}
	return count * unit * 1000, nil
}

func instantOfFraction(count float64, precision int32) (int64, error) {
	unit, err := millisPerEpochUnit(int64(precision))
	if millis := count * float64(unit); err == nil && millis >= firstEpochMilli && millis <= lastEpochMilli {
		return int64(millis) * 1000, nil
	}
	return 0, cmp.Or(err, errNull)
}

// wholeEpoch drops a decimal's fraction, as Flink does.
func wholeEpoch(args []Expr) ([]Expr, error) {
	whole, err := NewCall("TRUNCATE", args[0])
	if err != nil {
		return nil, err
	}
	args[0] = convert(whole, types.Of(types.Double))
	return defaults(2, Integer(3))(args)
}

func knownZones(args []Expr) ([]Expr, error) {
	_, fromErr := checkConstant(1, types.ParseZone)(args)
	_, toErr := checkConstant(2, types.ParseZone)(args)
	return args, cmp.Or(fromErr, toErr)
}

func bindConvertZone(*site) binder {
	usual, source, target := usualPattern(), memo(types.ParseZone), memo(types.ParseZone)
	return text3(func(dst []byte, text, fromName, toName string) ([]byte, error) {
		from, fromErr := source(fromName)
		to, toErr := target(toName)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return nil, err
		}
		if seconds, ok := readInstant(usual, text, from); ok {
			return usual.Append(dst, seconds, 0, to), nil
		}
		return nil, errNull
	})
}
