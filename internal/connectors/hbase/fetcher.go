package hbase

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/suggest"
	"github.com/pawl-sql/pawl/internal/types"
)

const (
	// maxURL suits the 8 KiB that common proxies allow. The gateway itself allows 64 KiB, which a
	// longer key needs: it is sent alone.
	maxURL         = 7000
	maxRowKey      = math.MaxInt16
	requestsAtOnce = 4
)

type fetcher struct {
	*lookup
	gateway *gateway
	// path begins each multi-get, and encoding is "b64" if the gateway takes keys so.
	path, encoding string
}

func (l *lookup) Open(ctx context.Context, _ connector.Task) (connector.Fetcher, error) {
	g, err := newGateway(l.address, l.Options)
	if err != nil {
		return nil, err
	}
	f := &fetcher{lookup: l, gateway: g, path: "multiget" + l.columnsPath() + "?v=1"}
	if err = f.checkSchema(ctx); statusOf(err) == http.StatusForbidden {
		err = f.checkReadable(ctx)
	}
	if err == nil {
		err = f.chooseEncoding(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *fetcher) Close() error {
	f.gateway.client.CloseIdleConnections()
	return nil
}

// columnsPath names the declared cells. It is empty, which asks for whole rows, if the gateway would
// misread a name: it splits at commas, and drops slashes and the word multiget.
func (l *lookup) columnsPath() string {
	names := slices.Sorted(maps.Keys(l.places))
	for i, name := range names {
		if names[i] = url.PathEscape(name); names[i] != name || strings.Contains(name, "multiget") || strings.Contains(name, "+") {
			return ""
		}
	}
	if path := "/" + strings.Join(names, ","); len(path) < maxURL/4 {
		return path
	}
	return ""
}

// checkSchema is forbidden to a user who may only read: HBase keeps schemas for those who may change them.
func (f *fetcher) checkSchema(ctx context.Context) error {
	var schema struct {
		ColumnSchema []struct{ Name string }
	}
	err := f.gateway.get(ctx, "schema", "", &schema)
	if statusOf(err) == http.StatusNotFound {
		return fmt.Errorf("the gateway has no table %q; check '%s' and '%s': %w", f.Options.Text(optTable), optTable, optURL, err)
	} else if err != nil {
		return err
	}
	var stored []string
	for _, family := range schema.ColumnSchema {
		stored = append(stored, family.Name)
	}
	if stored == nil {
		return f.gateway.stranger()
	}
	for _, name := range f.families() {
		if !slices.Contains(stored, name) {
			return fmt.Errorf("%s has no column family %q, only %s%s", f.address, name, strings.Join(stored, ", "), suggest.DidYouMean(name, stored))
		}
	}
	return nil
}

const needsNewerGateway = "run the gateway of a release that takes keys in base64 (HBASE-28174), such as 2.6; the cluster behind it may be older"

func (f *fetcher) chooseEncoding(ctx context.Context) error {
	takes, err := f.gateway.takesBase64(ctx)
	if key := f.Columns[f.rowKey]; err == nil && !takes && !key.Type.IsText() {
		return fmt.Errorf("%s takes only text as a row key, and column %q is %s; %s", f.address, key.Name, key.Type.Optional(), needsNewerGateway)
	}
	if takes {
		f.encoding = "b64"
	}
	return err
}

// checkReadable fails if the table cannot be read. A multi-get can report a table that is missing
// or disabled, or lacks a family, as rows that are not there. A scan reports the failure.
func (f *fetcher) checkReadable(ctx context.Context) error {
	var first cellSet
	err := f.gateway.get(ctx, "*?"+url.Values{"limit": {"1"}, "column": f.families()}.Encode(), "", &first)
	if err == nil && first.Row == nil {
		return f.gateway.stranger()
	}
	return f.explain(ctx, err)
}

// explain looks for the cause of a failed read in the schema, if it may see that.
func (f *fetcher) explain(ctx context.Context, err error) error {
	if status := statusOf(err); status != http.StatusNotFound && status < http.StatusInternalServerError {
		return err
	}
	switch cause := f.checkSchema(ctx); {
	case cause == nil:
		return fmt.Errorf("the table cannot be read, and may be disabled: %w", err)
	case statusOf(cause) == http.StatusForbidden:
		return fmt.Errorf("the table cannot be read; it may be disabled, or lack one of the families %s: %w", strings.Join(f.families(), ", "), err)
	default:
		return cause
	}
}

func (f *fetcher) spell(key []byte) (string, error) {
	if f.encoding != "" {
		return base64.RawURLEncoding.EncodeToString(key), nil
	}
	if key[len(key)-1] == '*' || !utf8.Valid(key) { // a last star would ask for a range
		return "", fmt.Errorf("%s cannot be asked for the row key %s; %s", f.address, format.Quote(key), needsNewerGateway)
	}
	// The gateway decodes a parameter, and then again as a row with its columns and times.
	return url.QueryEscape(url.QueryEscape(string(key))), nil
}

// request is one multi-get.
type request struct {
	path []byte
	last string
	rows []storedRow
}

// endsInMiss reports whether a failure may be hidden, since one would hide all the rows after it.
func (r *request) endsInMiss() bool {
	return !slices.ContainsFunc(r.rows, func(row storedRow) bool { return string(row.Key) == r.last })
}

func (f *fetcher) plan(keys connector.Batch) (requests []*request, index map[string]int32, _ error) {
	index = make(map[string]int32, keys.Rows)
	room := maxURL - len(f.address.String())
	var key []byte
	for row := range keys.Rows {
		if key = appendKey(key[:0], f.Columns[f.rowKey].Type, keys.Columns[0], row); len(key) == 0 || len(key) > maxRowKey {
			continue // HBase holds no such row
		}
		spelt, err := f.spell(key)
		if err != nil {
			return nil, nil, err
		}
		if len(requests) == 0 || len(requests[len(requests)-1].path)+len(spelt) > room {
			requests = append(requests, &request{path: []byte(f.path)})
		}
		r := requests[len(requests)-1]
		r.path, r.last = append(append(r.path, "&row="...), spelt...), string(key)
		index[r.last] = int32(row)
	}
	return requests, index, nil
}

func (f *fetcher) Fetch(ctx context.Context, keys connector.Batch) (connector.Matches, error) {
	requests, index, err := f.plan(keys)
	if err != nil {
		return connector.Matches{}, err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for _, r := range requests {
		group.Go(func() (err error) {
			if r.rows, err = f.gateway.multiget(groupCtx, string(r.path), f.encoding); err == nil && r.endsInMiss() {
				return f.checkReadable(groupCtx)
			}
			return f.explain(groupCtx, err)
		})
	}
	if err := group.Wait(); err != nil {
		return connector.Matches{}, err
	}
	return f.assemble(keys, requests, index)
}

func (f *fetcher) assemble(keys connector.Batch, requests []*request, index map[string]int32) (connector.Matches, error) {
	builders := column.NewBuilders(types.Forms(f.Fields(f.probe.Columns)))
	values := make([][]byte, len(f.cells))
	var answers []int32
	for _, r := range requests {
		for _, row := range r.rows {
			key, asked := index[string(row.Key)]
			if !asked {
				return connector.Matches{}, fmt.Errorf("%s returned the row %s, which was not asked for", f.address, format.Quote(row.Key))
			}
			if !f.gather(row, values) {
				continue
			}
			if err := f.appendRow(builders, values, keys, int(key)); err != nil {
				return connector.Matches{}, fmt.Errorf("%s, row %s: %w", f.address, format.Quote(row.Key), err)
			}
			answers = append(answers, key)
		}
	}
	return connector.Matches{Rows: connector.Batch{Columns: builders.Finish(), Rows: len(answers)}, Keys: answers}, nil
}

// gather puts a row's declared cells in their places. As in Flink, a row with none is a miss.
func (f *fetcher) gather(row storedRow, values [][]byte) (found bool) {
	clear(values)
	for _, c := range row.Cell {
		if i, declared := f.places[string(c.Column)]; declared {
			if values[i], found = c.Value, true; c.Value == nil {
				values[i] = []byte{}
			}
		}
	}
	return found
}

func (f *fetcher) appendRow(to column.Builders, values [][]byte, keys connector.Batch, key int) error {
	nullString := f.Options.Text(optNullString)
	for i, c := range f.probe.Columns {
		if c == f.rowKey {
			to[i].AppendFrom(keys.Columns[0], key)
			continue
		}
		field := 0
		for place, cell := range f.cells {
			if cell.family != c {
				continue
			}
			if err := appendCell(to[i].Child(field), cell.Type, values[place], nullString); err != nil {
				return fmt.Errorf("column %s:%s: %w", f.Columns[c].Name, cell.Name, err)
			}
			field++
		}
		to[i].Close()
	}
	return nil
}
