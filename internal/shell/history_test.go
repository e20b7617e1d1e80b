package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestHistoryKeepsNoSecrets(t *testing.T) {
	connectors := newSession(t).Connectors()
	for entry, kept := range map[string]bool{
		"SELECT 'a\tb',\n  1;": true,
		"CREATE TABLE t (n INT) WITH ('password' = '${PASSWORD}', 'url' = '${URL}');":                     true,
		"CREATE TABLE t (n INT) WITH ('connector' = 'kafka', 'properties.bootstrap.servers' = 'k:9092');": true,
		" SELECT 'private';": false,
		"CREATE TABLE t (n INT) WITH ('password'\n=\n'x');":          false,
		"CRATE TABLE t (n INT) WITH ('pasword' = '', 'token' = 'x);": false,
		"CREATE TABLE t (n INT) WITH ('password' = '${A}x');":        false,
		"CREATE TABLE t (n INT) WITH ('uri' = 'mongodb://h/?k=v');":  false,
		"SELECT * FROM t /*+ OPTIONS('password' = 'x') */;":          false,
		"SELECT 'redis://user:x@host';":                              false,
		"SET s3.secret-key = x;":                                     false,
	} {
		path := filepath.Join(t.TempDir(), "pawl", "history")
		if n, err := openHistory(path, connectors).Write(entry); n != 1 || err != nil {
			t.Errorf("%q: the session holds %d entries: %v", entry, n, err)
		}
		if later := openHistory(path, connectors).entries; slices.Contains(later, entry) != kept || len(later) > 0 != kept {
			t.Errorf("%q: the next session has %q", entry, later)
		}
		if info, err := os.Stat(path); kept && (err != nil || info.Mode().Perm() != 0o600) {
			t.Errorf("the file is not private: %v, %v", info, err)
		}
	}
}

func TestHistoryIsCutBackAndOutlivesDamage(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "history"), "\x00\xff\n"
	for i := range 2*keptEntries + 1 {
		text += fmt.Sprintf("\"SELECT %d;\"\n", i)
	}
	if err := os.WriteFile(path, []byte(text+`"SELECT cut sh`), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if entries := openHistory(path, nil).entries; len(entries) != keptEntries || entries[keptEntries-1] != "SELECT 2000;" {
			t.Errorf("%d entries, of which the last is %q", len(entries), entries[len(entries)-1])
		}
	}
}
