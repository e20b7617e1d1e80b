package avro

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/avro"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

// mockRegistry answers as Confluent's API reference says. A schema's id is its index plus one.
type mockRegistry struct {
	*httptest.Server
	schemas  []string
	subjects []string
	// status, if set, is the answer to everything.
	status atomic.Int32
	login  string
	// behind is how many more requests for a schema are denied, and asked counts them all.
	behind, asked atomic.Int32
}

func newMock(t *testing.T, schemas ...string) *mockRegistry {
	m, routes := &mockRegistry{schemas: schemas}, http.NewServeMux()
	send := func(w http.ResponseWriter, status int, body object) {
		w.WriteHeader(status)
		must(0, json.NewEncoder(w).Encode(body))
	}
	get := func(w http.ResponseWriter, r *http.Request) {
		id := must(strconv.Atoi(r.PathValue("id")))
		if m.asked.Add(1); m.behind.Add(-1) >= 0 || id > len(m.schemas) {
			send(w, http.StatusNotFound, object{"error_code": 40403, "message": "Schema not found"})
			return
		}
		body := object{"schema": m.schemas[id-1]}
		if strings.Contains(m.schemas[id-1], `"shared.First"`) {
			body["references"] = []any{object{"name": "shared.First", "subject": "a/b", "version": 1}}
		}
		send(w, http.StatusOK, body)
	}
	post := func(w http.ResponseWriter, r *http.Request) {
		var body reply
		must(0, json.NewDecoder(r.Body).Decode(&body))
		if strings.HasSuffix(r.URL.Path, "/versions") {
			m.schemas, m.subjects = append(m.schemas, body.Schema), append(m.subjects, r.PathValue("subject"))
		}
		if i := slices.Index(m.schemas, body.Schema); i >= 0 {
			send(w, http.StatusOK, object{"id": i + 1})
			return
		}
		send(w, http.StatusNotFound, object{"error_code": 40401, "message": "Subject not found"})
	}
	routes.HandleFunc("GET /schemas/ids/{id}", get)
	routes.HandleFunc("GET /subjects/{subject}/versions/{id}", get)
	routes.HandleFunc("POST /subjects/{subject}", post)
	routes.HandleFunc("POST /subjects/{subject}/versions", post)
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch status := int(m.status.Load()); {
		case status != 0:
			send(w, status, object{"message": "no"})
		case r.Header.Get("Authorization") != m.login:
			send(w, http.StatusUnauthorized, object{"error_code": 401})
		default:
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(m.Close)
	return m
}

func (m *mockRegistry) table(columns string, options ...string) table {
	if m.URL == "" {
		m.Start()
	}
	return tableOf(ConfluentFormat(), columns, append([]string{"url", m.URL}, options...)...)
}

func (m *mockRegistry) message(id byte, value any) []byte {
	return append([]byte{0, 0, 0, 0, id}, must(avro.MustParse(m.schemas[id-1]).Encode(value))...)
}

func recordOf(fields string) string { return `{"type":"record","name":"r","fields":[` + fields + `]}` }

func TestEachRecordHasItsOwnSchema(t *testing.T) {
	setLag(t, 0)
	m := newMock(t,
		recordOf(`{"name":"id","type":"int"},{"name":"name","type":"string"}`),
		recordOf(`{"name":"id","type":"long"},{"name":"note","type":["null","r"],"default":null},{"name":"name","type":{"type":"enum","name":"e","symbols":["x","y"]}}`),
		recordOf(`{"name":"key","aliases":["id"],"type":["string","int"]}`))
	messages := [][]byte{
		m.message(1, object{"id": 1, "name": "a"}),
		m.message(2, object{"id": 2, "note": object{"id": 0, "note": nil, "name": "x"}, "name": "y"}),
		m.message(3, object{"key": 3}),
	}
	tb := m.table("id INT, name STRING")
	if got := must(tb.read(messages...)); got != `{"id":1,"name":"a"}`+"\n"+`{"id":2,"name":"y"}`+"\n"+`{"id":3,"name":null}` {
		t.Errorf("read %s", got)
	}
	defaults := recordOf(`{"name":"name","type":"string","default":"none"}`)
	if got := must(m.table("name STRING", "schema", defaults).read(messages[2])); got != `{"name":"none"}` {
		t.Errorf("a default gave %s", got)
	}
	for says, message := range map[string][]byte{
		"column id: it was written as Avro string": m.message(3, object{"key": "3"}),
		"does not fit in INT":                      m.message(2, object{"id": int64(1 << 40), "note": nil, "name": "x"}),
		"no schema 9":                              {0, 0, 0, 0, 9},
		"zero byte":                                []byte(`{"id":1}`),
		"nested more than":                         append([]byte{0, 0, 0, 0, 2}, slices.Repeat([]byte{0, 2}, 500)...),
	} {
		_, err := tb.read(message)
		if failsWith(t, err, says); errors.Is(err, format.ErrService) {
			t.Errorf("%v is not a bad record", err)
		}
	}
}

func TestTheGivenSchemaRenamesAndFillsAtAnyDepth(t *testing.T) {
	shape := func(id, item string) string {
		return recordOf(id + `,{"name":"items","type":["null",{"type":"array","items":{"type":"record","name":"item","fields":[` + item + `]}}]},
			{"name":"named","type":{"type":"map","values":"item"}}`)
	}
	m := newMock(t, shape(`{"name":"key","type":"int"}`, `{"name":"qty","type":"int"}`))
	given := shape(`{"name":"id","aliases":["key"],"type":"int","default":-1}`,
		`{"name":"n","aliases":["qty"],"type":"int"},{"name":"unit","type":"string","default":"kg"}`)
	tb := m.table("id INT, items ARRAY<ROW<n INT, unit STRING>>, named MAP<STRING, ROW<n INT, unit STRING>>", "schema", given)
	got := must(tb.read(m.message(1, object{"key": 1, "items": []any{object{"qty": 2}}, "named": object{"a": object{"qty": 3}}})))
	if got != `{"id":1,"items":[{"n":2,"unit":"kg"}],"named":{"a":{"n":3,"unit":"kg"}}}` {
		t.Errorf("read %s", got)
	}
}

func TestReferencesAndBareValues(t *testing.T) {
	m := newMock(t, `{"type":"record","name":"First","namespace":"shared","fields":[{"name":"n","type":"int"}]}`,
		recordOf(`{"name":"a","type":"shared.First"},{"name":"b","type":"shared.First"}`), `"string"`)
	if got := must(m.table("b ROW<n INT>").read([]byte{0, 0, 0, 0, 2, 2, 4})); got != `{"b":{"n":2}}` {
		t.Errorf("a reference gave %s", got)
	}
	if got := must(m.table("k STRING").read(m.message(3, "key"))); got != `{"k":"key"}` {
		t.Errorf("a bare value gave %s", got)
	}
}

func TestAWritersDefaultsAndNamesAreNotChecked(t *testing.T) {
	m := newMock(t, `{"type":"record","name":"Value","namespace":"my-server.shop","fields":[
		{"name":"größe","type":"int","default":"0"},
		{"name":"default","type":{"type":"record","name":"inner","fields":[{"name":"name","type":"string","default":null}]}},
		{"name":"again","type":"inner"}]}`)
	got := must(m.table("`größe` INT, again ROW<name STRING>").read([]byte{0, 0, 0, 0, 1, 14, 2, 'a', 2, 'b'}))
	if got != `{"größe":7,"again":{"name":"b"}}` {
		t.Errorf("read %s", got)
	}
}

func TestWritingRegistersOnce(t *testing.T) {
	m := newMock(t)
	tb := m.table(everyColumn)
	if got := must(tb.read(must(tb.write(everyValue)), must(tb.write(everyValue)))); got != everyValue+"\n"+everyValue {
		t.Errorf("read back %s", got)
	}
	given := recordOf(`{"name":"n","type":{"type":"fixed","name":"f","size":4,"logicalType":"decimal","precision":6,"scale":3}},
		{"name":"e","type":[{"type":"enum","name":"e","symbols":["x","y"]},"null"]}`)
	tb = m.table("e STRING, n DECIMAL(6, 2)", "schema", given, "subject", "my/own")
	if got := must(tb.write(`{"e":"y","n":-0.01}`)); string(got) != "\x00\x00\x00\x00\x02\xff\xff\xff\xf6\x00\x02" {
		t.Errorf("wrote %x", got)
	}
	if !slices.Equal(m.subjects, []string{"topic-value", "my/own"}) {
		t.Errorf("registered under %q", m.subjects)
	}
	for says, row := range map[string]string{"not a symbol": `{"e":"z","n":1}`, "column n: it is NULL": `{}`, "decimal(6, 3)": `{"n":1000}`} {
		_, err := tb.write(row)
		failsWith(t, err, says)
	}
	_, err := m.table("e INT, n DECIMAL(6, 2)", "schema", given).write(`{}`)
	failsWith(t, err, "column e: INT cannot be written")
}

func TestAnOutageIsNoBadRecord(t *testing.T) {
	m := newMock(t, recordOf(`{"name":"id","type":"int"}`))
	tb, message := m.table("id INT"), m.message(1, object{"id": 1})
	fails := func(transient bool) {
		t.Helper()
		_, readErr := tb.read(message)
		_, writeErr := tb.write(`{}`)
		for _, err := range []error{readErr, writeErr} {
			if !errors.Is(err, format.ErrService) || errors.Is(err, connector.ErrTransient) != transient {
				t.Errorf("%v has the wrong class", err)
			}
		}
	}
	decoder := must(tb.NewInput(tb.config, tb.scan)).NewDecoder()
	for status, transient := range map[int32]bool{503: true, 429: true, 403: false, 404: false, 200: false} {
		m.status.Store(status)
		fails(transient)
		_, err := decoder.Add(message)
		failsWith(t, err, "schema registry")
	}
	m.status.Store(0)
	must(decoder.Add(message))
	spare := newMock(t, m.schemas...)
	spare.Start()
	m.Close()
	fails(true)
	must(m.table("id INT", "url", m.URL+", "+spare.URL+"/").read(message))
}

func setLag(t *testing.T, lag time.Duration) {
	before := registryLag
	registryLag = lag
	t.Cleanup(func() { registryLag = before })
}

func TestALaggingRegistryMakesNoBadRecord(t *testing.T) {
	m := newMock(t, recordOf(`{"name":"id","type":"int"}`))
	message := m.message(1, object{"id": 1})
	setLag(t, time.Minute)
	m.behind.Store(3)
	must(m.table("id INT").read(message))

	_, err := m.table("id INT").read([]byte("\x00text"))
	if failsWith(t, err, "has no schema"); m.asked.Load() != 5 {
		t.Errorf("an id that no registry gives was asked for %d times", m.asked.Load()-4)
	}

	setLag(t, 0)
	stalled := newMock(t)
	stalled.Start()
	must(m.table("id INT", "url", stalled.URL+","+m.URL).read(message))

	// Only the first record of a schema that never comes waits for it.
	setLag(t, 50*time.Millisecond)
	tb := stalled.table("id INT")
	decoder := must(tb.NewInput(tb.config, tb.scan)).NewDecoder()
	for range 2 {
		stalled.asked.Store(0)
		if _, err := decoder.Add(message); err == nil || errors.Is(err, format.ErrService) {
			t.Fatalf("got %v, want a bad record", err)
		}
	}
	if n := stalled.asked.Load(); n != 1 {
		t.Errorf("the second record asked %d times", n)
	}
}

func TestRegistrySecurity(t *testing.T) {
	m := newMock(t, `"int"`)
	m.StartTLS()
	trust := filepath.Join(t.TempDir(), "trust.pem")
	must(0, os.WriteFile(trust, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.Certificate().Raw}), 0o600))
	read := func(options ...string) error {
		_, err := m.table("id INT", append([]string{"ssl.truststore.location", trust}, options...)...).read(m.message(1, 1))
		return err
	}
	inAddress := strings.Replace(m.URL, "://", "://me:hunter2@", 1)
	m.login = "Basic bWU6aHVudGVyMg=="
	must(0, errors.Join(read("basic-auth.user-info", "me:hunter2"), read("url", inAddress)))
	m.login = "Bearer token"
	must(0, read("bearer-auth.token", "token"))
	for says, err := range map[string]error{"401": read("url", inAddress), "truststore": read("url", inAddress, "ssl.truststore.location", "")} {
		if failsWith(t, err, says); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the password", err)
		}
	}
}

func TestAPasswordIsNotTakenForAPath(t *testing.T) {
	for _, mark := range []string{"/", "?", "#"} {
		tb := tableOf(ConfluentFormat(), "id INT", "url", "https://me:12"+mark+"hunter2@registry.invalid")
		_, err := tb.NewInput(tb.config, tb.scan)
		if failsWith(t, err, "basic-auth.user-info"); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the password", err)
		}
	}
}
