package paimon

import (
	"context"
	"fmt"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
)

// bucket is the live rows of one bucket, over all partitions. It never changes.
type bucket struct {
	keys, values connector.Batch
	// first leads from an encoded key to one of its rows, and next from a row to another, or to -1.
	first                  map[string]int32
	next                   []int32
	fileBytes, memoryBytes int64
}

// indexRowBytes is about what a row takes in first and next, apart from its encoded key.
const indexRowBytes = 40

func (l *layout) load(ctx context.Context, root folder, id bucketID, files []dataFile) (*bucket, error) {
	rows, size, err := l.merge(ctx, root, id, files)
	if err != nil || rows.Rows == 0 {
		return &bucket{fileBytes: size}, err
	}
	b := &bucket{
		keys: connector.Batch{Columns: rows.Pick(l.keys), Rows: rows.Rows}, values: connector.Batch{Columns: rows.Pick(l.values), Rows: rows.Rows},
		first: make(map[string]int32, rows.Rows), next: make([]int32, rows.Rows), fileBytes: size,
	}
	// Such a row would pass for a miss.
	if l.bucketKeys != nil && slices.ContainsFunc(l.hashKeys(b.keys), func(hash int32) bool { return bucketOf(hash, id.of) != id.number }) {
		return nil, fmt.Errorf("bucket %d in %s holds a key that Paimon's bucket function puts in another; rewrite the table with INSERT OVERWRITE", id.number, root)
	}
	encoded := encode(rows, l.keys)
	b.memoryBytes = int64(b.keys.Size() + b.values.Size() + len(encoded.Data) + rows.Rows*indexRowBytes)
	for row := rows.Rows - 1; row >= 0; row-- {
		b.next[row] = b.find(encoded.Text(row))
		b.first[encoded.Text(row)] = int32(row)
	}
	return b, nil
}

func (b *bucket) find(key string) int32 {
	if row, found := b.first[key]; found {
		return row
	}
	return -1
}

// match returns the rows of those of the encoded keys that asked lists.
func (b *bucket) match(keys column.Strings, asked []int32) (m connector.Matches) {
	rows := make([]int32, 0, len(asked))
	for _, key := range asked {
		for row := b.find(keys.Text(int(key))); row >= 0; row = b.next[row] {
			rows, m.Keys = append(rows, row), append(m.Keys, key)
		}
	}
	m.Rows = b.values.Take(rows)
	return m
}

// changedKeys returns the keys of the rows that two states of a bucket do not hold equally often.
// After a compaction there are none.
func changedKeys(before, after *bucket) (connector.Batch, error) {
	states, surplus := [2]*bucket{before, after}, make(map[string]int, after.keys.Rows)
	var encoded [2]column.Strings
	for i, b := range states {
		encoded[i] = column.EncodeRows(column.Strings{}, slices.Concat(b.keys.Columns, b.values.Columns), b.keys.Rows)
		for row := range b.keys.Rows {
			surplus[encoded[i].Text(row)] += 2*i - 1
		}
	}
	var keys []connector.Batch
	for i, b := range states {
		var rows []int32
		for row := range b.keys.Rows {
			if surplus[encoded[i].Text(row)] != 0 {
				rows = append(rows, int32(row))
			}
		}
		keys = append(keys, b.keys.Take(rows))
	}
	return concat(keys)
}
