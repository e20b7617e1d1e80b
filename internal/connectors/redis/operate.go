package redis

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
)

// Check implements connector.Checker. Keys need no creating.
func (s *sink) Check(ctx context.Context) (bool, error) { return true, s.Prepare(ctx) }

func (id entryID) next() entryID {
	if id.sequence == math.MaxUint64 {
		return entryID{id.millis + 1, 0}
	}
	return entryID{id.millis, id.sequence + 1}
}

func (id entryID) previous() entryID {
	switch {
	case id.sequence > 0:
		return entryID{id.millis, id.sequence - 1}
	case id.millis > 0:
		return entryID{id.millis - 1, math.MaxUint64}
	}
	return id
}

// Standings implements connector.Seeker.
func (s *source) Standings(ctx context.Context, offsets connector.Offsets) ([]connector.Standing, error) {
	if err := s.locate(ctx); err != nil {
		return nil, err
	}
	at, err := s.position(offsets)
	if err != nil {
		return nil, err
	}
	p, err := s.fetch(ctx, at.last, 1)
	behind := max(min(p.end.passed-at.passed, p.length), 0)
	return []connector.Standing{{Split: s.split(), Next: at.last.next().String(), Behind: behind, Unit: "records"}}, err
}

var idPattern = regexp.MustCompile(`^\d{1,19}(-\d{1,19})?$`)

// Seek implements connector.Seeker. An entry's time is that in its ID.
func (s *source) Seek(ctx context.Context, _ connector.Offsets, to connector.Target) (connector.Offsets, error) {
	p, err := s.fetch(ctx, entryID{}, 1)
	if err != nil {
		return nil, err
	}
	at := p.beginning()
	switch {
	case to.End:
		at = p.end
	case !to.Time.IsZero():
		at, err = s.positionAfter(ctx, entryID{millis: uint64(max(to.Time.UnixMilli(), 0))}.previous(), p.end)
	case to.Offset == "":
	case !idPattern.MatchString(to.Offset) || parseID(to.Offset).after(p.end.last.next()):
		err = fmt.Errorf("%s has no entry %q; give an ID up to %s", s.split(), to.Offset, p.end.last.next())
	default:
		at, err = s.positionAfter(ctx, parseID(to.Offset).previous(), p.end)
	}
	return connector.Offsets{s.split(): at.encode()}, err
}

// positionAfter counts the entries from last to the end, which is the only way to learn how many came before.
func (s *source) positionAfter(ctx context.Context, last entryID, end position) (position, error) {
	if last.after(end.last) {
		return end, nil
	}
	at := position{last, end.passed}
	for {
		p, err := s.fetch(ctx, last, maxPage)
		if err != nil || len(p.entries) == 0 {
			return at, err
		}
		for _, message := range p.entries {
			entry, err := message.AsXRangeSlice()
			if last = parseID(entry.ID); err != nil || last.after(end.last) {
				return at, s.server.explain(err)
			}
			at.passed--
		}
	}
}

// Reread implements connector.Rereader. A letter holds the whole entry.
func (s *source) Reread(ctx context.Context, record connector.Record, out connector.Output) error {
	id, rest, _ := strings.Cut(string(record.Raw), " ")
	spec, start := beginPart(position{passed: record.Position}.encode())
	spec = appendPart(spec, id)
	words := 0
	for ; rest != ""; words++ {
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			break
		}
		word, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		spec, rest = appendPart(spec, word), strings.TrimPrefix(rest[len(quoted):], " ")
	}
	if rest != "" || words%2 != 0 || !idPattern.MatchString(id) {
		return out.Reject(&connector.BadRecord{Record: record, Err: errors.New("the dead letter does not hold an ID with quoted names and values")})
	}
	endPart(spec, start)
	_, err := s.Read(ctx, connector.Span{Split: record.Split, Spec: spec}, out)
	return err
}
