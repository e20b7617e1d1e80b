package redis

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
)

const (
	// maxPage bounds one XRANGE, during which the server does nothing else.
	maxPage = 20_000
	// firstPage is asked for until the size of an entry is known.
	firstPage   = 256
	blockMillis = 1000
	spanBytes   = 1 << 20
)

// source reads one stream. Only reading tells where a run of entries ends, so Plan fetches them
// and the spans carry them: workers only decode, and no trim can come between the two.
type source struct {
	*table
	scan    connector.Scan
	readers []reader

	client     valkey.Client
	entryBytes int64
	// start is where a job with no offset begins, and end is where a drained run stops.
	start   position
	end     *position
	located bool
}

func newSource(ddl connector.Table, scan connector.Scan) (connector.Source, error) {
	t, err := newTable(ddl)
	if err != nil {
		return nil, err
	}
	if t.layout != entryOfColumns {
		return nil, refuse.Option(optCommand, "only a stream ('xread') can be scanned; join this table FOR SYSTEM_TIME AS OF a processing time")
	}
	return &source{table: t, scan: scan, readers: readers(t.Fields(scan.Columns))}, nil
}

func (s *source) ID() string                    { return s.id() }
func (s *source) Bounded() bool                 { return false }
func (s *source) Changes() connector.ChangeMode { return connector.InsertOnly }
func (s *source) split() string                 { return "stream " + s.prefix }

func (s *source) connect() (err error) {
	if s.client == nil {
		s.client, err = s.server.connect()
	}
	return err
}

func (s *source) Close() error {
	if s.client != nil {
		s.client.Close()
	}
	return nil
}

// page is some entries, and the state of their stream at the same instant.
type page struct {
	entries []valkey.ValkeyMessage
	// end is the position after all that was ever added.
	end    position
	first  entryID
	length int64
}

func (s *source) fetch(ctx context.Context, after entryID, count int64) (page, error) {
	if err := s.connect(); err != nil {
		return page{}, err
	}
	b := s.client.B()
	results := s.client.DoMulti(ctx, b.Multi().Build(), b.XinfoStream().Key(s.prefix).Build(),
		b.Xrange().Key(s.prefix).Start("("+after.String()).End("+").Count(count).Build(), b.Exec().Build())
	for _, result := range results {
		if err := result.Error(); err != nil {
			return page{}, s.server.explain(err)
		}
	}
	replies, err := results[3].ToArray()
	if err != nil {
		return page{}, s.server.explain(err)
	}
	info, err := replies[0].AsMap()
	if err != nil && strings.Contains(err.Error(), "no such key") {
		return page{}, nil // a stream comes to be with its first entry
	} else if err != nil {
		return page{}, fmt.Errorf("%s: %w", s.split(), s.server.explain(err))
	}
	if _, ok := info["entries-added"]; !ok {
		return page{}, fmt.Errorf("%s is older than Redis 7.0, and cannot tell whether a stream was trimmed", s.server.id)
	}
	number := func(name string) int64 { m := info[name]; n, _ := m.AsInt64(); return n }
	id := func(name string) entryID { m := info[name]; text, _ := m.ToString(); return parseID(text) }
	p := page{end: position{id("last-generated-id"), number("entries-added")}, first: id("recorded-first-entry-id"), length: number("length")}
	p.entries, err = replies[1].ToArray()
	return p, s.server.explain(err)
}

// beginning is the position before all that the stream still holds.
func (p page) beginning() position { return position{passed: p.end.passed - p.length} }

// locate notes where this run starts and ends.
func (s *source) locate(ctx context.Context) error {
	p, err := s.fetch(ctx, entryID{}, 1)
	if err != nil {
		return err
	}
	if s.scan.UntilDrained {
		s.end = &p.end
	}
	if s.start, s.located = p.beginning(), true; s.Options.Text(optStartup) == "latest-offset" {
		s.start = p.end
	}
	return nil
}

func (s *source) position(at connector.Offsets) (position, error) {
	if offset := at[s.split()]; offset != nil {
		return decodePosition(offset)
	}
	return s.start, nil
}

func (s *source) Plan(ctx context.Context, request connector.Request) (connector.Plan, error) {
	if !s.located {
		if err := s.locate(ctx); err != nil {
			return connector.Plan{}, err
		}
	}
	at, err := s.position(request.At)
	if err != nil {
		return connector.Plan{}, err
	}
	count := s.pageSize(request)
	p, err := s.fetch(ctx, at.last, count)
	if err != nil {
		return connector.Plan{}, err
	}
	moved := request.At[s.split()] == nil
	if moved && s.Options.Text(optStartup) != "latest-offset" {
		at = p.beginning() // a capped stream may have moved on since it was located
	}
	plan := connector.Plan{Splits: []connector.Split{{Name: s.split()}}}
	if resume, loss := p.check(at, count); loss != "" {
		if !s.Options.Bool(optSkipMissing) {
			return plan, fmt.Errorf("%s of %s: %s; to go on without them, set '%s' = 'true'", s.split(), s.server.id, loss, optSkipMissing)
		}
		slog.Warn("skipping entries that a stream no longer holds", "stream", s.prefix, "what", loss)
		if resume.last != at.last {
			p.entries = nil // they follow an ID that no longer counts
		}
		at, moved = resume, true
	}
	if moved {
		plan.Moved = connector.Offsets{s.split(): at.encode()}
	}
	if plan.Spans, at, err = s.cut(p.entries, at, request); err != nil {
		return plan, err
	}
	if s.end != nil {
		p.end, plan.Done = *s.end, len(plan.Spans) == 0 && !moved
	}
	plan.Splits[0].Backlog = max(p.end.passed-at.passed, 0)
	return plan, nil
}

func (s *source) pageSize(request connector.Request) int64 {
	count := int64(firstPage)
	if s.entryBytes > 0 {
		count = min(request.MaxBytes/s.entryBytes+1, maxPage)
	}
	if request.MaxRecords > 0 {
		count = min(count, request.MaxRecords)
	}
	return count
}

// check says what the stream has lost past at, if anything, and from where one could go on.
// The page was asked for count entries.
func (p page) check(at position, count int64) (resume position, loss string) {
	owed := p.end.passed - at.passed
	// How many entries follow is known if none before them is left, or if the page has them all.
	held := owed
	if int64(len(p.entries)) < count {
		held = int64(len(p.entries))
	} else if p.first.after(at.last) {
		held = p.length
	}
	if at.last.after(p.end.last) || owed < max(held, int64(len(p.entries))) {
		return p.beginning(), fmt.Sprintf("it was deleted, created again or restored after entry %s was read, so the entries that followed are lost", at.last)
	}
	if owed == held {
		return at, ""
	}
	loss = fmt.Sprintf("%d unread entries were trimmed or deleted; the job has read up to %s", owed-held, at.last)
	if p.first.after(at.last) {
		loss += fmt.Sprintf(", and the stream now begins at %s", p.first)
	}
	return position{at.last, p.end.passed - held}, loss
}

// cut deals entries to spans, each the position after it and then its entries. An entry is a part
// that holds parts: its ID, and the name and value of each field.
func (s *source) cut(entries []valkey.ValkeyMessage, at position, request connector.Request) (spans []connector.Span, _ position, _ error) {
	share, from := len(entries)/max(request.Workers, 1)+1, at
	var total int64
	for len(entries) > 0 && (total == 0 || total < request.MaxBytes) {
		spec := make([]byte, positionSize)
		for n := 0; n < share && len(entries) > 0 && len(spec) < spanBytes; n++ {
			entry, err := entries[0].AsXRangeSlice()
			if err != nil {
				return nil, at, s.server.explain(err)
			}
			id := parseID(entry.ID)
			if s.end != nil && id.after(s.end.last) {
				entries = nil
				break
			}
			spec, at, entries = appendEntry(spec, entry), position{id, at.passed + 1}, entries[1:]
		}
		if len(spec) > positionSize {
			copy(spec, at.encode())
			spans = append(spans, connector.Span{Split: s.split(), Spec: spec, Weight: int64(len(spec))})
			total += int64(len(spec))
			s.entryBytes = total / (at.passed - from.passed)
		}
	}
	return spans, at, nil
}

func appendEntry(spec []byte, entry valkey.XRangeSlice) []byte {
	spec, start := beginPart(spec)
	spec = appendPart(spec, entry.ID)
	for _, field := range entry.FieldValues {
		spec = appendPart(appendPart(spec, field.Field), field.Value)
	}
	endPart(spec, start)
	return spec
}

// Wait returns after a second at most, so that the next plan notices a stream that was deleted.
func (s *source) Wait(ctx context.Context, offsets connector.Offsets) error {
	at, err := s.position(offsets)
	if err == nil {
		err = s.connect()
	}
	if err != nil {
		return err
	}
	err = s.client.Do(ctx, s.client.B().Xread().Count(1).Block(blockMillis).Streams().Key(s.prefix).Id(at.last.String()).Build()).Error()
	if ctx.Err() != nil || valkey.IsValkeyNil(err) {
		return ctx.Err()
	}
	return s.server.explain(err)
}
