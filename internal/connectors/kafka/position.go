package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
)

// position is a split's offset. It is stored as a version, the next offset and the topic's id.
type position struct {
	offset  int64
	topicID [16]byte
}

const (
	positionVersion = 1
	positionSize    = 1 + 8 + 16
)

func (p position) encode() []byte {
	return append(binary.BigEndian.AppendUint64([]byte{positionVersion}, uint64(p.offset)), p.topicID[:]...)
}

func decodePosition(data []byte) (position, error) {
	if len(data) > 0 && data[0] > positionVersion {
		return position{}, fmt.Errorf("a Kafka offset has format %d and this release reads up to %d: run a newer Pawl", data[0], positionVersion)
	}
	if len(data) != positionSize {
		return position{}, errors.New("a Kafka offset in the checkpoint is damaged")
	}
	return position{int64(binary.BigEndian.Uint64(data[1:])), [16]byte(data[9:])}, nil
}

const splitSeparator = " partition "

// parsePlace is the inverse of place.String, which names a split.
func parsePlace(split string) (place, bool) {
	topic, number, _ := strings.Cut(split, splitSeparator)
	index, err := strconv.ParseInt(number, 10, 32)
	return place{topic, int32(index)}, err == nil
}

// The modes of scan.startup and scan.bounded.
const (
	groupOffsets    = "group-offsets"
	earliestOffset  = "earliest-offset"
	latestOffset    = "latest-offset"
	byTimestamp     = "timestamp"
	specificOffsets = "specific-offsets"
	unbounded       = "unbounded"
)

// boundary says where reading starts or ends.
type boundary struct {
	mode    string
	millis  int64
	offsets map[place]int64
}

func parseBoundary(t *table, name string) (b boundary, err error) {
	o := t.Options
	mode, millis, offsets := name+".mode", name+".timestamp-millis", name+".specific-offsets"
	switch b.mode = o.Text(mode); {
	case b.mode == "", b.mode == groupOffsets && !o.Has(mode) && o.Text(groupOption) == "" && o.Text(resetOption) != "latest":
		b.mode = earliestOffset
	case b.mode == groupOffsets && o.Text(groupOption) == "":
		return b, refuse.Option(mode, "%s needs '%s'", groupOffsets, groupOption)
	case b.mode == byTimestamp:
		if b.millis = o.Int(millis); !o.Has(millis) || b.millis < 0 {
			return b, refuse.Option(mode, "%s needs '%s', in milliseconds since 1970", byTimestamp, millis)
		}
	case b.mode == specificOffsets:
		if len(t.topics) != 1 {
			return b, refuse.Option(mode, "%s needs a single '%s'", specificOffsets, topicOption)
		}
		if b.offsets = parseOffsets(t.topics[0], o.Text(offsets)); len(b.offsets) == 0 {
			return b, refuse.Option(offsets, "write it like 'partition:0,offset:42;partition:1,offset:300'")
		}
	}
	return b, nil
}

func parseOffsets(topic, text string) map[place]int64 {
	offsets := map[place]int64{}
	for _, item := range splitList(strings.ReplaceAll(text, " ", ""), ";") {
		var index int32
		var offset int64
		if _, err := fmt.Sscanf(item+"\n", "partition:%d,offset:%d\n", &index, &offset); err != nil || index < 0 || offset < 0 {
			return nil
		}
		offsets[place{topic, index}] = offset
	}
	return offsets
}

// extent is the offsets that partitions hold: from first up to last, of which up to readable can be read now.
type extent struct{ first, readable, last map[place]int64 }

func (c *cluster) extent(ctx context.Context, partitions []partition, v view) (e extent, err error) {
	if e.first, err = c.listOffsets(ctx, partitions, atStart, false); err != nil {
		return e, err
	}
	if e.readable, err = c.listOffsets(ctx, partitions, atEnd, v == committedData); err != nil {
		return e, err
	}
	e.last, err = c.listOffsets(ctx, partitions, atEnd, false)
	return e, err
}

// resolve finds a boundary in each partition. One that it does not name gets its offset in otherwise.
func (s *source) resolve(ctx context.Context, b boundary, partitions []partition, e extent, otherwise map[place]int64) (_ map[place]int64, err error) {
	found := b.offsets
	switch b.mode {
	case earliestOffset:
		return e.first, nil
	case latestOffset:
		return e.readable, nil
	case byTimestamp:
		otherwise = e.readable
		found, err = s.cluster.listOffsets(ctx, partitions, b.millis, s.view == committedData)
	case groupOffsets:
		found, err = s.group.stored(ctx, partitions)
	}
	if err != nil {
		return nil, err
	}
	for at := range b.offsets {
		if _, exists := e.first[at]; !exists {
			return nil, fmt.Errorf("'%s' names %s, which does not exist", specificOffsets, at)
		}
	}
	offsets := map[place]int64{}
	for _, p := range partitions {
		offset, ok := found[p.place]
		if !ok || offset < 0 {
			if offset, ok = otherwise[p.place]; !ok {
				return nil, fmt.Errorf("group %s has no offset for %s, and '%s' is 'none'", s.group.name, p.place, resetOption)
			}
		}
		offsets[p.place] = offset
	}
	return offsets, nil
}

// checkHeld fails if a partition no longer holds the record at a position.
func checkHeld(p partition, at position, e extent) error {
	var none [16]byte
	first, last := e.first[p.place], e.last[p.place]
	var loss string
	switch {
	case at.topicID != p.topicID && at.topicID != none && p.topicID != none:
		loss = fmt.Sprintf("the topic was deleted and created again, or this is another cluster: the job had read up to offset %d of the old one", at.offset)
	case at.offset < first:
		loss = fmt.Sprintf("offsets %d to %d were deleted before they were read", at.offset, first-1)
	case at.offset > last:
		loss = fmt.Sprintf("the next offset to read is %d, but the partition ends at %d", at.offset, last)
	default:
		return nil
	}
	return fmt.Errorf("%s: %s; to go on from offset %d, set '%s' = 'true'", p.place, loss, first, skipOption)
}

// offsetOf returns a split's next offset.
func offsetOf(at connector.Offsets, p place) (int64, bool) {
	stored, err := decodePosition(at[p.String()])
	return stored.offset, err == nil
}
