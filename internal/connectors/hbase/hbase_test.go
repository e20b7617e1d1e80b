package hbase_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/hbase"
	"github.com/pawl-sql/pawl/internal/types"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Fatalf("got the error %v; want one with %q and no password", err, want)
	}
}

func (m *mock) change(do func()) {
	m.Lock()
	defer m.Unlock()
	do()
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// holding returns a gateway whose rows have the one cell cf:q.
func holding(values map[string]string) *mock {
	m := &mock{families: []string{"cf"}, rows: map[string]map[string]string{}}
	for key, value := range values {
		m.rows[key] = map[string]string{"cf:q": value}
	}
	return m
}

var text = types.String()

func columns(key, value connector.Type) []connector.Field {
	return []connector.Field{{Name: "k", Type: key}, {Name: "cf", Type: types.RowOf(connector.Field{Name: "q", Type: value})}}
}

func newLookup(fields []connector.Field, given map[string]string, probe connector.Probe) (connector.Lookup, error) {
	all := map[string]string{"table-name": "ns:t"}
	maps.Copy(all, given)
	c := hbase.Connector("hbase-2.2")
	return c.NewLookup(connector.Table{Columns: fields, Options: must(connector.ParseOptions(c.Options, all))}, probe)
}

// open returns a function that fetches the cells of keys.
func open(t *testing.T, fields []connector.Field, address string, options ...string) (func(keys ...any) ([]string, error), error) {
	given := map[string]string{"rest.url": address}
	for i := 0; i < len(options); i += 2 {
		given[options[i]] = options[i+1]
	}
	l, err := newLookup(fields, given, connector.Probe{Keys: []int{0}, Columns: []int{1}})
	if err != nil {
		return nil, err
	}
	f, err := flatLookup{l}.Open(t.Context(), connector.Task{})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { f.Close() })
	return func(keys ...any) ([]string, error) {
		var rows [][]any
		for _, key := range keys {
			rows = append(rows, []any{key})
		}
		found, err := f.Fetch(t.Context(), contract.Rows(fields[:1], rows...))
		return contract.Lines(found.Rows), err
	}, nil
}

func TestAnyBytesInARowKey(t *testing.T) {
	awkward := []string{"a/b", "/a", "a,b", "a*b", "100%", "%41", "a+b c", "a&row=b#?", "..", "日本\x00\n"}
	binary := []string{"a*", "*", "\xff\xfe", strings.Repeat("\xfb", 32767)}
	for _, old := range []bool{false, true} {
		stored, keyType, keys := map[string]string{}, types.Bytes(), slices.Concat(awkward, binary)
		if old {
			keyType, keys = text, awkward
		}
		asked, want := []any{"", "absent", strings.Repeat("x", 32768)}, []string{}
		for i, key := range keys {
			stored[key], asked, want = fmt.Sprint(i), append(asked, key), append(want, fmt.Sprintf(`"%d"`, i))
		}
		m := holding(stored)
		m.old = old
		address := serve(t, m)
		fetch := must(open(t, columns(keyType, text), address))
		if got := must(fetch(asked...)); !slices.Equal(got, want) {
			t.Errorf("an old gateway: %v; got %v, want %v", old, got, want)
		}
		if old {
			_, err := fetch("a*")
			fails(t, err, "base64")
			_, err = open(t, columns(types.Of(types.Int), text), address)
			fails(t, err, "takes only text as a row key")
		}
	}
}

func TestManyKeysGoInFewRequests(t *testing.T) {
	m := holding(nil)
	m.maxURL = 8192
	fetch := must(open(t, columns(text, text), serve(t, m)))
	var keys []any
	for i := range 5000 {
		keys = append(keys, fmt.Sprint("key", i))
	}
	must(fetch(keys...))
	m.change(func() {
		if m.multigets > 20 {
			t.Errorf("%d keys took %d requests", len(keys), m.multigets)
		}
	})
	_, err := fetch(strings.Repeat("x", 10000))
	fails(t, err, "a row key is too long")
}

func TestAFailureIsNeverAMiss(t *testing.T) {
	for _, old := range []bool{false, true} {
		for _, c := range []struct {
			harm      func(*mock)
			want      string
			transient bool
		}{
			{func(m *mock) { m.missing = true }, `no table "ns:t"`, false},
			{func(m *mock) { m.families = []string{"cg"} }, `no column family "cf"`, false},
			{func(m *mock) { m.disabled = true }, "may be disabled", true},
			{func(m *mock) { m.disableAfter = 1 }, "may be disabled", true},
		} {
			m := holding(map[string]string{"a": "1", "b": "2"})
			m.old = old
			fetch := must(open(t, columns(text, text), serve(t, m)))
			m.change(func() { c.harm(m) })
			_, err := fetch("a", "b")
			if fails(t, err, c.want); errors.Is(err, connector.ErrTransient) != c.transient {
				t.Errorf("%v: want transient to be %v", err, c.transient)
			}
		}
	}
}

func TestAUserWhoMayOnlyRead(t *testing.T) {
	for _, old := range []bool{false, true} {
		m := holding(map[string]string{"a": "1"})
		m.old, m.readOnly = old, true
		address := serve(t, m)
		fetch := must(open(t, columns(text, text), address))
		contract.Same(t, must(fetch("a", "absent")), `"1"`)

		m.change(func() { m.disabled = true })
		_, err := fetch("a")
		if fails(t, err, "may be disabled"); !errors.Is(err, connector.ErrTransient) {
			t.Errorf("%v would not be tried again", err)
		}
		m.change(func() { m.disabled, m.families = false, []string{"cg"} })
		_, err = open(t, columns(text, text), address)
		fails(t, err, "lack one of the families cf")
		m.change(func() { m.barred = true })
		_, err = open(t, columns(text, text), address)
		fails(t, err, "AccessDeniedException")
	}
}

func TestOddReplies(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		transient  bool
	}{
		{404, "<html>no such route</html>", "404", false},
		{200, "<html>please log in</html>", "does not answer as", false},
		{200, `{"error": "busy"}`, "does not answer as", false},
		{200, `{"Row":[{"key":"YQ==","Cell":[`, "unexpected end", true},
		{200, `{"Row":[{"key":"Yg==","Cell":[]}]}`, "not asked for", false},
		{302, "", "302", false},
		{403, "Forbidden\r\nAccessDeniedException", "AccessDeniedException", false},
		{503, "Unavailable\r\nRetriesExhaustedException", "RetriesExhaustedException", true},
	} {
		m := holding(nil)
		fetch := must(open(t, columns(text, text), serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("v") {
				m.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))))
		_, err := fetch("a")
		if fails(t, err, c.want); errors.Is(err, connector.ErrTransient) != c.transient {
			t.Errorf("%v: want transient to be %v", err, c.transient)
		}
	}
}

func TestCells(t *testing.T) {
	money := types.DecimalOf(6, 2)
	for _, c := range []struct {
		typ connector.Type
		// want is empty if the cell is refused.
		cell, want string
	}{
		{text, "null", "NULL"}, {text.Required(), "null", `"null"`}, {text, "", `""`}, {text, "\xff", ""},
		{types.Bytes(), "\x00\xff", `"\x00\xff"`}, {types.Bytes(), "", "NULL"}, {types.Bytes().Required(), "", `""`},
		{types.Of(types.Int), "\xff\xff\xff\xfe", "-2"}, {types.Of(types.Int), "42", ""}, {types.Of(types.Int), "\x00\x00\x00\x00\x00\x00\x00\x01", ""},
		{types.Of(types.Int).Required(), "", ""}, {types.Of(types.Double), "\x3f\xf8\x00\x00\x00\x00\x00\x00", "1.5"},
		{money, "\x00\x00\x00\x02\xfb\x2e", "-12.34"}, {money, "\x00\x00\x00\x01\x0f", "1.50"}, {money, "\xff\xff\xff\xfe\x01", "100.00"},
		{money, "\x00\x00\x00\x03\x01", ""}, {money, "\x00\x00\x00\x00\x27\x10", ""}, {money, "12.34", ""}, {money, "1", ""},
		{types.Of(types.Date), "\x7f\x00\x00\x00", ""}, {types.Sized(types.Timestamp, 3), "\x7f\x00\x00\x00\x00\x00\x00\x00", ""},
	} {
		got, err := must(open(t, columns(text, c.typ), serve(t, holding(map[string]string{"a": c.cell}))))("a")
		if c.want == "" {
			fails(t, err, `row "a": column cf:q`)
		} else if !slices.Equal(got, []string{c.want}) {
			t.Errorf("%q as %s is %v, %v; want %s", c.cell, c.typ, got, err, c.want)
		}
	}
}

func TestQualifiersThatAURLCannotName(t *testing.T) {
	for _, name := range []string{"a,b", "a/b", "multiget", "é ?"} {
		m := holding(map[string]string{"other": "only an undeclared cell"})
		m.rows["a"] = map[string]string{"cf:" + name: "v"}
		fields := columns(text, text)
		fields[1].Type.Fields[0].Name = name
		if got := must(must(open(t, fields, serve(t, m)))("a", "other")); !slices.Equal(got, []string{`"v"`}) {
			t.Errorf("qualifier %q gave %v", name, got)
		}
	}
}

func TestLoggingIn(t *testing.T) {
	m := holding(map[string]string{"a": "v"})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/gateway/hbase", m).ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(0, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	address, fields := server.URL+"/gateway/hbase/", columns(text, text)
	fetch := must(open(t, fields, address, "ssl.ca-file", authority, "rest.username", "me", "rest.password", "s3cret"))
	if got := must(fetch("a")); !slices.Equal(got, []string{`"v"`}) {
		t.Errorf("got %v", got)
	}
	for want, options := range map[string][]string{
		"check 'rest.username'": {"ssl.ca-file", authority, "rest.username", "me", "rest.password", "wrong-s3cret"},
		"certificate":           nil,
		"the login goes in":     {"rest.url", "https://me:s3cret@127.0.0.1"},
		"write it as http":      {"rest.url", "127.0.0.1:8080"},
		"letters, digits":       {"table-name", "../status"},
	} {
		_, err := open(t, fields, address, options...)
		if fails(t, err, want); errors.Is(err, connector.ErrTransient) {
			t.Errorf("%v would be tried again", err)
		}
	}
}

func TestAJobInFlinksDDL(t *testing.T) {
	m := &mock{families: []string{"cf"}, rows: map[string]map[string]string{"\x00\x00\x00\x01": {"cf:name": "Ada"}}}
	script := func(more string) []string {
		return []string{"sql", "--format", "jsonl", "-e", `
CREATE TABLE people (id INT, cf ROW<name STRING, age INT>, PRIMARY KEY (id) NOT ENFORCED)
  WITH ('connector' = 'hbase-2.2', 'table-name' = 'ns:t', 'zookeeper.quorum' = '127.0.0.1:2181', 'lookup.async' = 'true'` + more + `);
CREATE TABLE orders (id INT, pt AS PROCTIME()) WITH ('connector' = 'datagen', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '2');
SELECT o.id, p.cf.name, p.cf.age FROM orders o JOIN people FOR SYSTEM_TIME AS OF o.pt p ON p.id = o.id;`}
	}
	if got := clitest.Run(t, t.TempDir(), script(", 'rest.url' = '"+serve(t, m)+"'")...); got != `{"id":1,"name":"Ada","age":null}`+"\n" {
		t.Errorf("got %s", got)
	}
	p := clitest.Start(t, t.TempDir(), script("")...)
	if code := p.Wait(); code != 2 || !strings.Contains(p.Stderr(), "'rest.url': it is required") || !strings.Contains(p.Stderr(), "hbase rest start") {
		t.Errorf("with only zookeeper.quorum, pawl exited %d:\n%s", code, p.Stderr())
	}
}
