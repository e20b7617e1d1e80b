package spark

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/run"
)

// depot keeps the blocks of one attempt that have reached a host, until their stage comes.
//
// The driver routes tickets as it would the blocks, so a task lists exactly the blocks that it must
// get, in source order, and Spark can neither lose nor repeat one unseen. A block for a worker of
// the same host stays as it is. Any other goes through Spark's shuffle as Arrow IPC, sealed with a
// key of the attempt's own: so the shuffle's files and traffic neither show rows nor can forge them.
type depot struct {
	attempt string
	seal    cipher.AEAD
	// askRecord finds a record on the host that read it.
	askRecord func(ticket run.Ticket, row int) (connector.Record, error)

	mu     sync.Mutex
	own    map[label]connector.Batch
	sealed map[label][]byte
	// origins are those of the blocks that were sent away. Records are large and seldom wanted,
	// so they stay behind.
	origins map[label]connector.Origin
	// lostRecord is set if a dead letter may lack its record.
	lostRecord error
}

// label comes first in a sealed block, and is its nonce.
type label [12]byte

func labelOf(t run.Ticket) (l label) {
	for i, n := range []int{t.Stage, t.From, t.Number} {
		binary.BigEndian.PutUint32(l[4*i:], uint32(n))
	}
	return l
}

func newDepot(secret []byte, attempt string, askRecord func(run.Ticket, int) (connector.Record, error)) (*depot, error) {
	key, err := hkdf.Expand(sha256.New, secret, attempt, 16)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	seal, err := cipher.NewGCM(block)
	return &depot{
		attempt: attempt, seal: seal, askRecord: askRecord,
		own: map[label]connector.Batch{}, sealed: map[label][]byte{}, origins: map[label]connector.Origin{},
	}, err
}

// keep takes a block for a worker of this host.
func (d *depot) keep(block run.Block) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.own[labelOf(block.Ticket)] = block.Rows
}

// pack returns the parts of a block for another host.
func (d *depot) pack(block run.Block) ([][]byte, error) {
	l := labelOf(block.Ticket)
	data, err := commit.Pack(block.Rows)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	d.origins[l] = block.Rows.Origin
	d.mu.Unlock()
	return [][]byte{l[:], d.seal.Seal(data[:0], l[:], data, nil)}, nil
}

// unload takes what the shuffle has brought.
func (d *depot) unload(blocks [][]byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, block := range blocks {
		if len(block) >= len(label{}) {
			d.sealed[label(block)] = block[len(label{}):]
		}
	}
}

// redeem gives up the rows of a ticket.
func (d *depot) redeem(ticket run.Ticket) (connector.Batch, error) {
	l := labelOf(ticket)
	d.mu.Lock()
	rows, own := d.own[l]
	data := d.sealed[l]
	delete(d.own, l)
	delete(d.sealed, l)
	d.mu.Unlock()
	if own {
		return rows, nil
	}
	data, err := d.seal.Open(data[:0], l[:], data, nil)
	if err != nil {
		return rows, transient("Spark's shuffle lost or changed rows from worker %d", ticket.From)
	}
	if rows, err = commit.UnpackOne(data); err != nil {
		return rows, fmt.Errorf("rows from worker %d: %w", ticket.From, err)
	}
	if ticket.HasOrigin {
		rows.Origin.Records = farRecords{d, ticket}
	}
	return rows, nil
}

// record answers another host's askRecord.
func (d *depot) record(ticket run.Ticket, row int) (connector.Record, error) {
	d.mu.Lock()
	origin := d.origins[labelOf(ticket)]
	d.mu.Unlock()
	record, known := origin.Of(row)
	if !known {
		return record, transient("worker %d no longer has the record of a failed row", ticket.From)
	}
	return record, d.err()
}

func (d *depot) err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lostRecord
}

// farRecords are the records of a block, on the host that sent it.
type farRecords struct {
	depot  *depot
	ticket run.Ticket
}

func (r farRecords) Keep() connector.Records { return r }

func (r farRecords) Record(row int) connector.Record {
	record, err := r.depot.askRecord(r.ticket, row)
	if err != nil {
		r.depot.mu.Lock()
		defer r.depot.mu.Unlock()
		r.depot.lostRecord = err
	}
	return record
}
