package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"
)

// A piece is a stored format. Numbers are uvarints unless they have a width.
//
//	piece    "PWST", version (1 byte), body as an S2 block, checksum (8 bytes)
//	body     sections, applied in order; so two bodies end to end are a body
//	section  length and name of a table, entries, 0
//	entry    1 + bytes shared with the key before, length of the rest of the key,
//	         length of the record, rest of the key, record
//
// The checksum is XXH3 of all before it, seeded with XXH3 of the blob's name.
const (
	pieceMagic    = "PWST"
	pieceVersion  = 1
	checksumBytes = 8
)

var errDamaged = errors.New("it is damaged; restore the destination from a backup, or start over with a new 'pipeline.name' and an empty sink")

func newerError(what string, version, known uint64) error {
	return fmt.Errorf("%s has format version %d, and this Pawl reads up to %d; use a newer Pawl", what, version, known)
}

func packPiece(name string, body []byte) []byte {
	const header = len(pieceMagic) + 1
	data := make([]byte, header+s2.MaxEncodedLen(len(body))+checksumBytes)
	data[copy(data, pieceMagic)] = pieceVersion
	data = data[:header+len(s2.Encode(data[header:], body))]
	return binary.BigEndian.AppendUint64(data, xxh3.HashSeed(data, xxh3.HashString(name)))
}

func unpackPiece(name string, data []byte) (body []byte, err error) {
	const header = len(pieceMagic) + 1
	end := len(data) - checksumBytes
	if end < header || string(data[:len(pieceMagic)]) != pieceMagic {
		return nil, errDamaged
	}
	if version := data[len(pieceMagic)]; version > pieceVersion {
		return nil, newerError("it", uint64(version), pieceVersion)
	}
	if binary.BigEndian.Uint64(data[end:]) != xxh3.HashSeed(data[:end], xxh3.HashString(name)) {
		return nil, errDamaged
	}
	if body, err = s2.Decode(nil, data[header:end]); err != nil {
		return nil, errDamaged
	}
	return body, nil
}

// section writes the sections of a body.
type section struct {
	data, last []byte
	weight     int64
}

func (s *section) reset() { s.data, s.last, s.weight = s.data[:0], s.last[:0], 0 }

func (s *section) add(key, record []byte) {
	shared := sharedPrefix(s.last, key)
	data := binary.AppendUvarint(roomFor(s.data, key, record), uint64(shared+1))
	data = binary.AppendUvarint(data, uint64(len(key)-shared))
	data = binary.AppendUvarint(data, uint64(len(record)))
	s.data = append(append(data, key[shared:]...), record...)
	s.last = append(s.last[:shared], key[shared:]...)
	s.weight += weigh(key, record)
}

// of writes what fill adds as a section of a table, unless that is nothing.
func (s *section) of(t *Table, fill func()) {
	start := len(s.data)
	s.data, s.last = appendBytes(s.data, []byte(t.name)), s.last[:0]
	header := len(s.data)
	if fill(); len(s.data) == header {
		s.data = s.data[:start]
		return
	}
	s.data = append(s.data, 0)
}

// roomFor makes room in a log for an entry. It doubles, where append would grow a large log by a
// quarter and so copy it five times.
func roomFor(log, key, record []byte) []byte {
	if size := len(key) + len(record) + 3*binary.MaxVarintLen32; size > cap(log)-len(log) {
		return slices.Grow(log, max(size, cap(log)))
	}
	return log
}

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// reader reads stored bytes. Past their end it gives zeros, and sets bad.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) number() uint64 {
	v, width := binary.Uvarint(r.rest)
	if width <= 0 {
		r.rest, r.bad = nil, true
		return 0
	}
	r.rest = r.rest[width:]
	return v
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.bad = nil, true
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// entry reads the entry that follows key. At the end of a section ok is false.
func (r *reader) entry(key []byte) (next, record []byte, ok bool) {
	shared := r.number()
	if shared == 0 {
		return key, nil, false
	}
	restLen, recordLen := r.number(), r.number()
	rest := r.take(restLen)
	record = r.take(recordLen)
	least := shardBytes
	if len(record) > 0 && record[0]&(stamped>>8) != 0 {
		least += stampBytes
	}
	if r.bad || shared-1 > uint64(len(key)) || len(record) > 0 && len(record) < least {
		r.rest, r.bad = nil, true
		return key, nil, false
	}
	return append(key[:shared-1], rest...), record, true
}
