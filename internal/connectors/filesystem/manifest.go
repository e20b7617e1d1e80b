package filesystem

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format/parquet"
)

const (
	manifestVersion = 1
	// manifestHeader is the first line: the version, and the checksum of the JSON that follows.
	manifestHeader = "pawl-manifest %d %08x"
	// justWritten is the age under which a large part is not read back before it rolls: that would
	// read all of a fast job's output, and only from memory.
	justWritten = time.Second
)

// manifest is all that a job has committed to a folder. It is a stored format. It names only files
// that were synced before it was written.
type manifest struct {
	Job string `json:"job"`
	// Unnamed is set if the job is named after the folder, where that then was.
	Unnamed bool   `json:"unnamed,omitempty"`
	Number  uint64 `json:"number"`
	// Author is the ledger that wrote it.
	Author string `json:"author"`

	Epoch uint64 `json:"epoch"`
	Batch uint64 `json:"batch"`
	Body  []byte `json:"body,omitempty"`

	Blobs map[string]blobFile `json:"blobs,omitempty"`
	Open  []part              `json:"open,omitempty"`
	// Renames may or may not have been done.
	Renames []rename `json:"renames,omitempty"`
	// Stamp is the time in the last visible name, in microseconds.
	Stamp int64 `json:"stamp,omitempty"`

	// These are done before the manifest is written, and so are not stored.
	conversions []conversion
	checks      []content
}

// conversion makes a Parquet file, under a new staged name, of a part that rolls.
type conversion struct {
	from content
	// rename indexes Renames, where the result's size and checksum go.
	rename int
}

// content is the committed start of a staged file.
type content struct {
	File string `json:"file"`
	Size int64  `json:"size"`
	// Checksum is 0 if it is not known.
	Checksum uint32 `json:"checksum,omitempty"`
}

type blobFile struct {
	File     string `json:"file"`
	Checksum uint32 `json:"checksum"`
}

// part is a staged file that has not rolled.
type part struct {
	content
	// Dir is its partition's path under the folder, or empty.
	Dir       string `json:"dir,omitempty"`
	Extension string `json:"extension"`

	// Only the run that opened a part appends to it, so the rest is not stored.
	header      string
	opened, due time.Time
}

// rename makes a staged file visible at a path under the folder.
type rename struct {
	content
	To string `json:"to"`
}

func (m *manifest) checkpoint() connector.Checkpoint {
	return connector.Checkpoint{Version: connector.Version{Epoch: m.Epoch, Batch: m.Batch}, Body: m.Body}
}

func (m *manifest) setCheckpoint(c connector.Checkpoint) {
	m.Epoch, m.Batch, m.Body = c.Epoch, c.Batch, c.Body
}

// successor returns a copy to change, for when m's renames are done.
func (m *manifest) successor(author string) *manifest {
	next := *m
	next.Number++
	next.Author, next.Open, next.Renames, next.conversions, next.checks = author, slices.Clone(m.Open), nil, nil, nil
	next.Blobs = make(map[string]blobFile, len(m.Blobs))
	maps.Copy(next.Blobs, m.Blobs)
	return &next
}

// roll gives a part its visible name. Names sort in the order of rolling, even if the clock goes back.
func (m *manifest) roll(p part, now time.Time) {
	m.Stamp = max(m.Stamp+1, now.UnixMicro())
	stamp := time.UnixMicro(m.Stamp).UTC()
	name := fmt.Sprintf("part-%s-%06d-%s%s", stamp.Format("20060102-150405"), stamp.Nanosecond()/1000, m.Author, p.Extension)
	if p.Dir != "" {
		name = p.Dir + "/" + name
	}
	if p.Extension == "."+parquet.Name {
		m.conversions = append(m.conversions, conversion{p.content, len(m.Renames)})
		p.content = content{File: stagedName(m.Epoch, parquet.Name)}
	} else if p.Size >= ownFileSize && now.Sub(p.opened) < justWritten {
		m.checks = append(m.checks, content{File: p.File, Size: p.Size})
	} else {
		m.checks = append(m.checks, p.content)
	}
	m.Renames = append(m.Renames, rename{p.content, name})
}

// rollIf rolls the open parts that are ready.
func (m *manifest) rollIf(ready func(part) bool, now time.Time) {
	open := m.Open[:0]
	for _, p := range m.Open {
		if ready(p) {
			m.roll(p, now)
		} else {
			open = append(open, p)
		}
	}
	m.Open = open
}

// files returns the staged files that m needs.
func (m *manifest) files() map[string]bool {
	files := map[string]bool{}
	for _, b := range m.Blobs {
		files[b.File] = true
	}
	for _, p := range m.Open {
		files[p.File] = true
	}
	for _, r := range m.Renames {
		files[r.File] = true
	}
	return files
}

func (m *manifest) encode() ([]byte, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	body = append(body, '\n')
	return append(fmt.Appendf(nil, manifestHeader+"\n", manifestVersion, checksum(body)), body...), nil
}

func decodeManifest(data []byte) (*manifest, error) {
	header, body, _ := bytes.Cut(data, []byte("\n"))
	var version int
	var sum uint32
	_, err := fmt.Sscanf(string(header), manifestHeader, &version, &sum)
	if version > manifestVersion {
		return nil, fmt.Errorf("it has format version %d, and this Pawl reads up to %d; use a newer one", version, manifestVersion)
	}
	m := new(manifest)
	if err != nil || sum != checksum(body) || json.Unmarshal(body, m) != nil {
		return nil, errChanged
	}
	return m, nil
}
