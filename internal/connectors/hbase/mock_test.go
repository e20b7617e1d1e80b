package hbase_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// mock stands in for HBase's REST gateway with one table, "ns:t". It follows MultiRowResource,
// RowSpec, RowResultGenerator, MultiRowResultReader, TableResource and ResourceBase, faults included.
type mock struct {
	sync.Mutex
	// old is a gateway that ignores the Encoding header, gets rows one at a time, and takes a
	// failure that is not worth retrying for an absent row.
	old      bool
	families []string
	rows     map[string]map[string]string
	// missing and disabled are states of the table. It is disabled after disableAfter more gets, if that is set.
	missing, disabled bool
	disableAfter      int
	// readOnly is a user with no right but READ, and barred one without even that.
	readOnly, barred bool
	// maxURL is that of a proxy, if it is set.
	maxURL    int
	multigets int
}

type mockCell struct {
	Column    []byte `json:"column"`
	Timestamp int64  `json:"timestamp"`
	Value     []byte `json:"$"`
}

type mockRow struct {
	Key  []byte `json:"key"`
	Cell []mockCell
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.Lock()
	defer m.Unlock()
	table, resource, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	exists := table == "ns:t" && !m.missing
	switch {
	case len(r.RequestURI) > 64<<10 || m.maxURL > 0 && len(r.RequestURI) > m.maxURL:
		http.Error(w, "<h1>Bad Message 414</h1>", http.StatusRequestURITooLong)
	case r.Method != http.MethodGet || r.Header.Get("Accept") != "application/json":
		http.Error(w, "", http.StatusNotAcceptable)
	case exists && (m.barred || m.readOnly && resource == "schema"):
		http.Error(w, "Forbidden\r\norg.apache.hadoop.hbase.security.AccessDeniedException", http.StatusForbidden)
	case strings.HasPrefix(resource, "multiget"):
		m.multiget(w, r, exists, strings.NewReplacer("multiget", "", "/", "").Replace(resource))
	case resource == "*" && !m.readable(exists, r.URL.Query()["column"]):
		http.Error(w, "java.io.UncheckedIOException", http.StatusInternalServerError)
	case resource == "*":
		fmt.Fprint(w, `{"Row":[]}`)
	case resource == "schema" && exists:
		fmt.Fprintf(w, `{"name":"ns:t","ColumnSchema":[{"VERSIONS":"1","name":"%s"}],"IS_META":"false"}`, strings.Join(m.families, `"},{"name":"`))
	default:
		http.Error(w, "Not found\r\norg.apache.hadoop.hbase.TableNotFoundException: "+table+"\r\n\tat somewhere", http.StatusNotFound)
	}
}

func (m *mock) readable(exists bool, columns []string) bool {
	return exists && !m.disabled && !slices.ContainsFunc(columns, func(c string) bool {
		family, _, _ := strings.Cut(c, ":")
		return !slices.Contains(m.families, family)
	})
}

func (m *mock) multiget(w http.ResponseWriter, r *http.Request, exists bool, list string) {
	m.multigets++
	columns := strings.FieldsFunc(list, func(c rune) bool { return c == ',' })
	var found []mockRow
	specs := r.URL.Query()["row"]
	for _, spec := range specs {
		key, err := m.parseKey(spec, r.Header.Get("Encoding"))
		if err != nil {
			http.Error(w, "java.lang.IllegalArgumentException", http.StatusInternalServerError)
			return
		}
		readable := m.readable(exists, columns)
		if !readable && !m.old {
			m.failGets(w, len(specs))
			return
		}
		row := mockRow{Key: []byte(key)}
		for name, value := range m.rows[key] {
			if readable && (len(columns) == 0 || slices.Contains(columns, name)) {
				row.Cell = append(row.Cell, mockCell{[]byte(name), 1, []byte(value)})
			}
		}
		if row.Cell != nil {
			found = append(found, row)
		}
		if m.disableAfter--; m.disableAfter == 0 {
			m.disabled = true
		}
	}
	if found == nil {
		http.Error(w, "No rows found.\r", http.StatusNotFound)
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"Row": found})
}

// failGets answers for gets that were made together. The failure of a single one is swallowed, and
// leaves no results to go through. That of several is wrapped, and so is reported.
func (m *mock) failGets(w http.ResponseWriter, count int) {
	switch {
	case count == 1:
		http.Error(w, "java.lang.NullPointerException", http.StatusInternalServerError)
	case m.disabled:
		http.Error(w, "Unavailable\r\norg.apache.hadoop.hbase.TableNotEnabledException", http.StatusServiceUnavailable)
	default:
		http.Error(w, "Not found\r\norg.apache.hadoop.hbase.DoNotRetryIOException", http.StatusNotFound)
	}
}

// parseKey reads a row specification. Whatever asks for a range finds nothing here.
func (m *mock) parseKey(spec, encoding string) (string, error) {
	spec, _, _ = strings.Cut(strings.TrimLeft(spec, "/"), "/")
	key, err := url.QueryUnescape(spec)
	switch {
	case err != nil || key == "":
		return "", fmt.Errorf("bad row %q", spec)
	case strings.Contains(spec, ",") || strings.HasSuffix(key, "*"):
		return "", nil
	case m.old || encoding == "":
		return strings.ToValidUTF8(key, "\uFFFD"), nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(key, "="))
	return string(raw), err
}
