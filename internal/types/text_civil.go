package types

import "math"

// SecondsPerDay is the length of a day with no zone.
const SecondsPerDay = 86400

// The calendar is Gregorian in all years. The sums below count years from March, which puts the
// leap day last, and from far enough back that nothing is negative.
const (
	daysPer400Years = 146097
	shiftYears      = 400 * 15000
	shiftDays       = 719468 + daysPer400Years*15000 // from that start to 1970-01-01
)

// DaysOf returns the days from 1970-01-01 to a date. The month is 1 to 12.
func DaysOf(year, month, day int) int32 {
	if month < 3 {
		year, month = year-1, month+12
	}
	y := uint64(year + shiftYears)
	return int32(int64(y*365+y/4-y/100+y/400+(153*uint64(month-3)+2)/5) + int64(day) - 1 - shiftDays)
}

// CivilOf is the inverse of DaysOf.
func CivilOf(days int32) (year, month, day int) {
	quarters := 4*uint64(int64(days)+shiftDays) + 3
	century, inCentury := quarters/daysPer400Years, quarters%daysPer400Years|3
	dayOfYear := inCentury % 1461 / 4
	fromMarch := (5*dayOfYear + 2) / 153
	year = int(century*100+inCentury/1461) - shiftYears
	month, day = int(fromMarch)+3, int(dayOfYear-(153*fromMarch+2)/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// DaysInMonth returns the length of a month, 1 to 12.
func DaysInMonth(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month>>3)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// floorSplit divides n by a positive unit, leaving a remainder that is not negative.
func floorSplit(n, unit int64) (whole, rest int64) {
	if whole, rest = n/unit, n%unit; rest < 0 {
		return whole - 1, rest + unit
	}
	return whole, rest
}

// SplitTicks returns a value of timestamp type t as seconds since 1970 and nanoseconds.
func (t Type) SplitTicks(ticks int64) (seconds, nanos int64) {
	if t.Precision > microDigits {
		return floorSplit(ticks, 1e9)
	}
	seconds, micros := floorSplit(ticks, 1e6)
	return seconds, micros * 1000
}

// JoinTicks is the inverse of SplitTicks. It drops the digits past t's precision, and fails with
// ErrRange outside the years that t spans.
func (t Type) JoinTicks(seconds, nanos int64) (int64, error) {
	nanos -= int64(uint32(nanos) % uint32(tenTo[9-t.Precision]))
	if t.Precision > microDigits {
		if limit := int64(math.MaxInt64 / 1_000_000_000); seconds < -limit || seconds >= limit {
			return 0, ErrRange
		}
		return seconds*1e9 + nanos, nil
	}
	if limit := int64(math.MaxInt64 / 1_000_000); seconds < -limit || seconds >= limit {
		return 0, ErrRange
	}
	return seconds*1e6 + nanos/1000, nil
}

// FloorDiv returns how many whole units n has, rounding down also for a time before 1970.
func FloorDiv(n, unit int64) int64 {
	whole, _ := floorSplit(n, unit)
	return whole
}
