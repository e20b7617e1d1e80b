package javatime

import (
	"strings"
	"testing"
	"time"
)

// FuzzPattern ends any pattern with a whole date, which must be printed as the standard library
// prints it, and read back.
func FuzzPattern(f *testing.F) {
	f.Add("EEE, d MMM yy h:mm a zzzz", int64(1735430706), false, "Sun, 29 Dec 24 0:05 AM GMT")
	f.Add("uuuuMMdd['T'HHmm[ss.SSS]]XXX G QQQ", int64(-1), true, "19691231T2359Z AD Q4")
	f.Add("YYYY-ww-u D 'o''clock'", int64(951782400), false, "2000-10-2 60 o'clock")
	f.Fuzz(func(t *testing.T, pattern string, seconds int64, strict bool, text string) {
		dialect := Lenient
		if strict {
			dialect = Strict
		}
		alone, err := Compile(pattern, dialect)
		if err != nil {
			return
		}
		if m, ok := alone.Parse(text); ok && (m.Nanos < 0 || m.Nanos >= 1e9) {
			t.Fatalf("%q is read as %v", text, m)
		}
		p, err := Compile(pattern+"|yyyy-MM-dd HH:mm:ss", dialect)
		if err != nil {
			return
		}
		seconds %= 60_000_000_000 // within the years 68 to 3871
		printed := string(p.Append(nil, seconds, 0, time.UTC))
		if want := time.Unix(seconds, 0).UTC().Format("|" + time.DateTime); !strings.HasSuffix(printed, want) {
			t.Fatalf("printed %q, which should end in %q", printed, want)
		}
		// These letters outrank the date at the end, or add to it.
		if m, ok := p.Parse(printed); ok && m.Seconds != seconds && !strings.ContainsAny(pattern, "DYSnNA") {
			t.Fatalf("%q is read as %v", printed, time.Unix(m.Seconds, m.Nanos).UTC())
		}
	})
}
