package commit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/pawl-sql/pawl/connector"
)

// The stored form of a checkpoint's body, and of a blob:
//
//	body   "pawl", version, CRC-32C of the rest, then an envelope as JSON
//	blob   version, CRC-32C of the whole content, number of chunks (uint32), then the first chunk;
//	       chunk i of the rest is under the name with ".i" added
const (
	magic         = "pawl"
	formatVersion = 1
	bodyHeader    = len(magic) + 1 + 4
	blobHeader    = 1 + 4 + 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// envelope is the part of a checkpoint that a claim can rewrite without reading a blob.
type envelope struct {
	Owner string `json:"owner"`
	// Batch repeats the store's number, to bring it under the checksum. It may be missing.
	Batch uint64 `json:"batch,omitempty"`
	// Process is the owner's, for people to find it by.
	Process Process `json:"process,omitzero"`
	// HomeEpoch is set in the checkpoint of a store that is fed by an outbox.
	HomeEpoch uint64 `json:"homeEpoch,omitempty"`
	// Chunks counts the chunks of each blob that has more than one.
	Chunks map[string]int `json:"chunks,omitempty"`
	// The content is here, or in the blob named by Spilled if the store has no room for it.
	Content json.RawMessage `json:"content,omitempty"`
	Spilled string          `json:"spilled,omitempty"`
}

func (e envelope) encode() []byte {
	text, _ := json.Marshal(e) // holds only strings, numbers and JSON that we made
	body := append([]byte(magic), formatVersion)
	return append(binary.BigEndian.AppendUint32(body, crc32.Checksum(text, castagnoli)), text...)
}

func decodeEnvelope(stored connector.Checkpoint) (e envelope, err error) {
	body := stored.Body
	if stored.Version == (connector.Version{}) && len(body) == 0 {
		return e, nil
	}
	if len(body) < bodyHeader || !bytes.HasPrefix(body, []byte(magic)) {
		return e, damaged("the checkpoint")
	}
	if err := verify("the checkpoint", body[len(magic):], body[bodyHeader:]); err != nil {
		return e, err
	}
	if json.Unmarshal(body[bodyHeader:], &e) != nil || e.Batch != 0 && e.Batch != stored.Batch {
		return e, damaged("the checkpoint")
	}
	return e, nil
}

// verify checks content against a header that starts with a version and a checksum.
func verify(what string, header, content []byte) error {
	if header[0] > formatVersion {
		return fmt.Errorf("%s has format %d and this release reads up to %d: run a newer Pawl", what, header[0], formatVersion)
	}
	if header[0] == 0 || binary.BigEndian.Uint32(header[1:]) != crc32.Checksum(content, castagnoli) {
		return damaged(what)
	}
	return nil
}

var errDamaged = errors.New("is damaged: restore the destination from a backup, or start the job afresh with pawl reset --forget")

func damaged(what string) error { return fmt.Errorf("%s %w", what, errDamaged) }

// book is a ledger with the stored format on top: checksums, and blobs and checkpoints of any size.
type book struct {
	store  connector.Store
	ledger connector.Ledger
	name   string
	// What the store holds, as of the last load, claim or commit.
	version connector.Version
	stored  envelope
}

func openBook(ctx context.Context, store connector.Store, name string) (*book, error) {
	ledger, err := store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return &book{store: store, ledger: ledger, name: name}, nil
}

// load reads the checkpoint into content, and reports whether any batch has committed.
func (b *book) load(ctx context.Context, content any) (bool, error) {
	var failure error
	for {
		stored, err := b.ledger.Load(ctx)
		if err != nil {
			return false, err
		}
		// A live run may have committed meanwhile, and deleted the blob that the content was in.
		if failure != nil && stored.Version == b.version {
			return false, failure
		}
		if failure = b.read(ctx, stored, content); failure == nil {
			return stored.Batch > 0, nil
		}
	}
}

// claim raises the epoch, if take accepts the stored envelope, and reads the checkpoint into content.
func (b *book) claim(ctx context.Context, take func(*envelope) error, content any) error {
	stored, err := b.ledger.Claim(ctx, func(stored connector.Checkpoint) (connector.Checkpoint, error) {
		e, err := decodeEnvelope(stored)
		if err == nil {
			err = take(&e)
		}
		stored.Epoch++
		stored.Body = e.encode()
		return stored, err
	})
	if err != nil {
		return err
	}
	return b.read(ctx, stored, content)
}

func (b *book) read(ctx context.Context, stored connector.Checkpoint, content any) (err error) {
	b.version = stored.Version
	if b.stored, err = decodeEnvelope(stored); err != nil {
		return err
	}
	text := []byte(b.stored.Content)
	if b.stored.Spilled != "" {
		if text, err = b.blob(ctx, b.stored.Spilled); err != nil {
			return err
		}
	}
	if len(text) > 0 && json.Unmarshal(text, content) != nil {
		return damaged("the checkpoint")
	}
	return nil
}

// commit ends txn with the changes in c and with content as the next checkpoint.
func (b *book) commit(ctx context.Context, txn connector.Txn, attempt string, c connector.Commit, content any) error {
	text, err := json.Marshal(content)
	if err != nil {
		txn.Abort(ctx)
		return err
	}
	next, limit := b.stored, b.store.Limits().BlobBytes
	next.Batch, next.Chunks, next.Content, next.Spilled = b.version.Batch+1, map[string]int{}, text, ""
	maps.Copy(next.Chunks, b.stored.Chunks)
	put, drop := c.Put, c.Delete
	if b.stored.Spilled != "" {
		drop = append(slices.Clip(drop), b.stored.Spilled)
	}
	if limit > 0 && len(text) > limit/2 {
		next.Content, next.Spilled = nil, "checkpoint."+attempt
		put = append(slices.Clip(put), connector.Blob{Name: next.Spilled, Data: text})
	}

	c.Put, c.Delete = nil, nil
	for _, name := range drop {
		for i := range max(next.Chunks[name], 1) {
			c.Delete = append(c.Delete, chunkName(name, i))
		}
		delete(next.Chunks, name)
	}
	for _, blob := range put {
		chunks := cut(blob, limit)
		if c.Put = append(c.Put, chunks...); len(chunks) > 1 {
			next.Chunks[blob.Name] = len(chunks)
		}
	}
	c.Expect = b.version
	c.Checkpoint = connector.Checkpoint{Version: connector.Version{Epoch: b.version.Epoch, Batch: next.Batch}, Body: next.encode()}
	if err := txn.Commit(ctx, c); err != nil {
		return err
	}
	b.version, b.stored = c.Checkpoint.Version, next
	return nil
}

func chunkName(blob string, i int) string {
	if i == 0 {
		return blob
	}
	return fmt.Sprintf("%s.%d", blob, i)
}

func cut(blob connector.Blob, limit int) []connector.Blob {
	chunks := []connector.Blob{{Name: blob.Name}}
	first := blob.Data
	if limit > 0 && blobHeader+len(first) > limit {
		first = first[:limit-blobHeader]
		for data := range slices.Chunk(blob.Data[len(first):], limit) {
			chunks = append(chunks, connector.Blob{Name: chunkName(blob.Name, len(chunks)), Data: data})
		}
	}
	header := binary.BigEndian.AppendUint32([]byte{formatVersion}, crc32.Checksum(blob.Data, castagnoli))
	chunks[0].Data = slices.Concat(binary.BigEndian.AppendUint32(header, uint32(len(chunks))), first)
	return chunks
}

// blob may be called at any time: it uses nothing of b that changes.
func (b *book) blob(ctx context.Context, name string) ([]byte, error) {
	first, err := b.ledger.Blob(ctx, name)
	if err != nil {
		return nil, err
	}
	what := fmt.Sprintf("the checkpoint's piece %q", name)
	if len(first) < blobHeader {
		return nil, damaged(what)
	}
	content, chunks := slices.Clip(first[blobHeader:]), int(binary.BigEndian.Uint32(first[5:]))
	if first[0] == formatVersion && chunks == 0 {
		return nil, damaged(what)
	}
	for i := 1; first[0] == formatVersion && i < chunks; i++ {
		chunk, err := b.ledger.Blob(ctx, chunkName(name, i))
		if errors.Is(err, connector.ErrTransient) || ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		} else if err != nil {
			return nil, fmt.Errorf("%s is damaged, or was deleted while it was read: chunk %d of %d: %w", what, i+1, chunks, err)
		}
		content = append(content, chunk...)
	}
	return content, verify(what, first, content)
}

func closeBooks(books ...*book) error {
	var errs []error
	for _, b := range books {
		errs = append(errs, b.ledger.Close())
	}
	return errors.Join(errs...)
}
