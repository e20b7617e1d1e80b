package sql

import (
	"errors"
	"runtime"
	"strings"
	"testing"
)

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAHugeStatementIsRefusedWithLittleMemory(t *testing.T) {
	script := "VALUES " + strings.Repeat("1,", maxTokens/2+1)
	var err error
	var message string
	bytes := allocated(func() {
		_, err = Parse("f", script)
		message = err.Error()
	})
	if !errors.Is(err, errTooLong) || len(message) > 500 || bytes > 8<<20 {
		t.Errorf("%d bytes were allocated to say: %.600s", bytes, message)
	}
}

func TestSetOperationsAreCountedForEachStatement(t *testing.T) {
	longest := strings.Repeat("SELECT 1 UNION ALL ", maxSetOperations) + "SELECT 1;"
	if _, err := Parse("f", longest+longest); err != nil {
		t.Error(err)
	}
	if _, err := Parse("f", "SELECT 1 EXCEPT "+longest); !errors.Is(err, errTooWide) {
		t.Error(err)
	}
}

func TestAStringOfManyLinesIsCopiedOnce(t *testing.T) {
	script := "SELECT " + strings.Repeat("'"+strings.Repeat("a", 100)+"'\n", 10_000)
	if bytes := allocated(func() { _, _ = Parse("f", script) }); bytes > 10*uint64(len(script)) {
		t.Errorf("%d bytes were allocated for a script of %d", bytes, len(script))
	}
}

func TestASecretOnAHugeLineIsMasked(t *testing.T) {
	filler := strings.Repeat("'k' = 'v', ", 20_000)
	_, err := Parse("f", "CREATE TABLE t (a INT) WITH ("+filler+"'password' = 'hunter2' "+filler)
	if message := err.Error(); strings.Contains(message, "hunter2") || !strings.Contains(message, Mask) {
		t.Error(message)
	}
}
