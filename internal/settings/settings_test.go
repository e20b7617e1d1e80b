package settings

import (
	"strings"
	"testing"
)

func TestFlinksSettingsAreNotTakenForSlips(t *testing.T) {
	for _, key := range []string{
		"pipeline.jars", "pipeline.object-reuse", "pipeline.classpaths", "execution.checkpointing.mode", "execution.target",
		"table.exec.mini-batch.size", "table.dml-sync", "table.sql-dialect", "state.backend.type", "sql-client.execution.result-mode",
	} {
		if _, notice, err := Defaults().With(key, "x"); err != nil || notice == "" {
			t.Errorf("%s: notice %q, error %v", key, notice, err)
		}
	}
	for _, key := range []string{"pipeline.nmae", "table.exec.state.tll", "pawl.memroy"} {
		if _, _, err := Defaults().With(key, "1"); err == nil || !strings.Contains(err.Error(), "did you mean") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
