package filesystem

import (
	"bytes"
	"encoding/json"
	"errors"
)

// receipt is what one writer staged. It travels as a line of JSON, and then the data of its pieces.
type receipt struct {
	Style  style
	Pieces []piece
	// Remote is set if another process staged the files.
	Remote bool
}

// piece is a whole file's worth of one partition's rows, header included: in a staged file that is
// not yet synced, or in the receipt itself.
type piece struct {
	Dir  string
	File string
	Size int64
	// Checksum is that of the rows, without the header.
	Checksum uint32
	// data is what has not gone to File.
	data []byte
}

func (r receipt) encode() ([]byte, error) {
	line, err := json.Marshal(r)
	parts := [][]byte{line, {'\n'}}
	for _, p := range r.Pieces {
		parts = append(parts, p.data)
	}
	return bytes.Join(parts, nil), err
}

func decodeReceipt(data []byte) (r receipt, err error) {
	if len(data) == 0 {
		return r, nil
	}
	line, data, _ := bytes.Cut(data, []byte("\n"))
	if err := json.Unmarshal(line, &r); err != nil {
		return r, err
	}
	for i, p := range r.Pieces {
		if p.File != "" {
			continue
		}
		if p.Size > int64(len(data)) {
			return r, errors.New("it is cut short")
		}
		r.Pieces[i].data, data = data[:p.Size], data[p.Size:]
	}
	return r, nil
}
