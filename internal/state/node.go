package state

import (
	"bytes"
	"encoding/binary"
	"unsafe"
)

const (
	fanout    = 64 // one bit of a mark word for each entry
	maxPrefix = 40
	nodeBytes = int(unsafe.Sizeof(node{}))
)

// node is a page of a tree. Its entries lie in one buffer, so the collector has a few pointers
// to follow for every 64 entries. A search mostly compares heads: the four bytes of each key that
// follow the prefix they all share.
type node struct {
	// data holds entries as two lengths, key and record. Keys in it never change.
	data []byte
	// children is nil in a leaf. Key i is the least that child i+1 may hold.
	children   []*node
	prev, next *node

	// dirty marks the entries written by the open attempt, and fresh those that it created.
	dirty, fresh uint64
	listed       bool
	garbage      int

	n, skip int
	// last is where the last search ended.
	last    int
	prefix  [maxPrefix]byte
	heads   [fanout]uint32
	offsets [fanout]uint32
}

func head(b []byte) uint32 {
	if len(b) >= 4 {
		return binary.BigEndian.Uint32(b)
	}
	var h uint32
	for i, c := range b {
		h |= uint32(c) << (24 - 8*i)
	}
	return h
}

func sharedPrefix(a, b []byte) int {
	n := min(len(a), len(b))
	for i := range n {
		if a[i] != b[i] {
			return i
		}
	}
	return n
}

func (n *node) entry(i int) (key, record []byte) {
	b := n.data[n.offsets[i]:]
	k, r, at := int(b[0]), int(b[1]), 2
	if k|r >= 0x80 {
		long, width := binary.Uvarint(b)
		k = int(long)
		long, at = binary.Uvarint(b[width:])
		r, at = int(long), at+width
	}
	return b[at : at+k : at+k], b[at+k : at+k+r : at+k+r]
}

func (n *node) key(i int) []byte {
	key, _ := n.entry(i)
	return key
}

// search returns the first entry whose key is not below key.
func (n *node) search(key []byte) (i int, found bool) {
	if n.skip > 0 {
		switch bytes.Compare(key[:min(len(key), n.skip)], n.prefix[:n.skip]) {
		case -1:
			return 0, false
		case 1:
			return n.n, false
		}
	}
	want, heads := head(key[n.skip:]), n.heads[:n.n]
	// Two short scans load their cache lines side by side, which a binary search cannot.
	lo := 0
	for i := 7; i < len(heads); i += 8 {
		lo += int((uint64(heads[i])-uint64(want))>>63) * 8
	}
	for _, h := range heads[lo:min(lo+7, len(heads))] {
		lo += int((uint64(h) - uint64(want)) >> 63)
	}
	hi := lo
	for hi < len(heads) && heads[hi] == want {
		hi++
	}
	// Keys mostly come in order, so the place of the last one and its neighbours are tried first.
	near := 0
	if lo <= n.last && n.last <= hi {
		near = 3
	}
	for mid := n.last; lo < hi; near-- {
		if mid = min(max(mid, lo), hi-1); near <= 0 {
			mid = (lo + hi) / 2
		}
		switch bytes.Compare(n.key(mid), key) {
		case 0:
			n.last = mid
			return mid, true
		case -1:
			lo = mid + 1
		default:
			hi = mid
		}
	}
	n.last = lo
	return lo, false
}

func (n *node) child(key []byte) int {
	i, found := n.search(key)
	if found {
		i++
	}
	return i
}

func entryBytes(key, record []byte) int {
	if len(key)|len(record) < 0x80 {
		return 2 + len(key) + len(record)
	}
	return 2*binary.MaxVarintLen32 + len(key) + len(record)
}

func (n *node) write(key, record []byte) uint32 {
	at := len(n.data)
	n.data = binary.AppendUvarint(binary.AppendUvarint(n.data, uint64(len(key))), uint64(len(record)))
	n.data = append(append(n.data, key...), record...)
	return uint32(at)
}

// repack moves the entries to a new buffer with room for more bytes. Slices of the old one stay valid.
func (n *node) repack(more int) {
	size := more
	for i := range n.n {
		size += entryBytes(n.entry(i))
	}
	old := node{data: n.data, offsets: n.offsets}
	n.data, n.garbage = make([]byte, 0, size), 0
	for i := range n.n {
		n.offsets[i] = n.write(old.entry(i))
	}
}

func (n *node) reserve(size int) {
	if len(n.data)+size <= cap(n.data) {
		return
	}
	more := size + max((len(n.data)-n.garbage)/2, min(8*size, 1024))
	if n.garbage > 0 {
		n.repack(more)
		return
	}
	n.data = append(make([]byte, 0, len(n.data)+more), n.data...)
}

func (n *node) insert(i int, key, record []byte) {
	if n.n == 0 {
		n.skip = copy(n.prefix[:], key)
	} else if !bytes.HasPrefix(key, n.prefix[:n.skip]) {
		n.rehead(sharedPrefix(key, n.prefix[:n.skip]))
	}
	n.reserve(entryBytes(key, record))
	copy(n.heads[i+1:n.n+1], n.heads[i:n.n])
	copy(n.offsets[i+1:n.n+1], n.offsets[i:n.n])
	n.heads[i], n.offsets[i] = head(key[n.skip:]), n.write(key, record)
	below := uint64(1)<<i - 1
	n.dirty, n.fresh = n.dirty&below|n.dirty&^below<<1, n.fresh&below|n.fresh&^below<<1
	n.n++
}

func (n *node) replace(i int, record []byte) {
	key, old := n.entry(i)
	if len(old) == len(record) {
		copy(old, record)
		return
	}
	n.reserve(entryBytes(key, record))
	n.garbage += len(key) + len(old) + 2
	n.offsets[i] = n.write(key, record)
}

func (n *node) remove(i int) {
	key, record := n.entry(i)
	n.garbage += len(key) + len(record) + 2
	copy(n.heads[i:], n.heads[i+1:n.n])
	copy(n.offsets[i:], n.offsets[i+1:n.n])
	below := uint64(1)<<i - 1
	n.dirty, n.fresh = n.dirty&below|n.dirty>>1&^below, n.fresh&below|n.fresh>>1&^below
	n.n--
}

func (n *node) rehead(skip int) {
	n.skip = skip
	for i := range n.n {
		n.heads[i] = head(n.key(i)[skip:])
	}
}

// split keeps the entries below keep, and returns a node with those from from on.
func (n *node) split(keep, from int) *node {
	right := &node{data: n.data, n: n.n - from, dirty: n.dirty >> from, fresh: n.fresh >> from}
	copy(right.offsets[:], n.offsets[from:n.n])
	below := uint64(1)<<keep - 1
	n.n, n.dirty, n.fresh = keep, n.dirty&below, n.fresh&below
	room := min(len(n.data)-n.garbage, 8<<10)
	if right.n == 0 {
		right.data = make([]byte, 0, room)
		n.tighten(0)
		return right
	}
	n.tighten(room / 4)
	right.tighten(room / 4)
	return right
}

func (n *node) tighten(room int) {
	if exact := n.n == fanout && cap(n.data)-len(n.data)+n.garbage <= len(n.data)/8; !exact {
		n.repack(room)
	}
	first := n.key(0)
	n.rehead(copy(n.prefix[:], first[:sharedPrefix(first, n.key(n.n-1))]))
}

func (n *node) size() int { return nodeBytes + cap(n.data) }
