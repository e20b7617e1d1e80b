package simulation

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/state"
)

// auditor checks that output, state and offsets agree. After each commit at home, it restores a
// worker from the stored state, and gives it all input past the stored offsets. Then
//
//	what is visible + what is in the outbox + what that worker writes = the model's answer.
//
// Its input ends with a probe for each key, so that all of the state shows in what it writes.
type auditor struct {
	world   *world
	pool    *run.Pool
	job     *commit.Job
	staging staging
	// answer is the model's, and probed that with the probes.
	answer, probed tally

	home *store
	name string
	last checkpoint
	// due is what was visible or in the outbox after the last commit at home.
	due tally
	// finished is set once a run has read all input.
	finished bool
}

// tally says how many times each row is there.
type tally map[row]int

const probePartition = 9

func probes(topic string) (records []record) {
	for key := range int64(keys) {
		records = append(records, record{id: int64(1000*len(topic)) + key, key: key, value: 1, second: 10_000})
	}
	return records
}

func newAuditor(w *world) *auditor {
	p := &process{world: w, workers: 1, unseen: true}
	graph := p.graph(0)
	a := &auditor{world: w, pool: p.newPool(graph), job: graph.Job(nil), answer: w.model(nil), probed: w.model(probes)}
	w.must(a.pool.Open(background, commit.Home{Blob: a.blob}))
	return a
}

// model returns what the job must have written once it has read all its input, and then more.
func (w *world) model(more func(topic string) []record) tally {
	answer, input := tally{}, map[string][]record{}
	for _, name := range topicNames {
		for _, part := range w.topics[name] {
			for _, r := range part.records {
				defect := w.defects[r.id]
				if defect == undecodable || defect == uncomputable {
					answer[row{lettersTable, values{r.id}}]++
				}
				if defect != undecodable {
					input[name] = append(input[name], r)
				}
			}
		}
		if more != nil {
			input[name] = append(input[name], more(name)...)
		}
	}
	for _, o := range w.job.outputs {
		for _, values := range o.query.answer(input["orders"], input["payments"]) {
			w.add(answer, change{row{o.table, values}, 1})
		}
	}
	return answer
}

// add counts a row that no store will take as the dead letter that it must become.
func (w *world) add(t tally, changes ...change) {
	for _, c := range changes {
		if w.defectOf(c.row) >= refused {
			c.row = row{lettersTable, values{c.values[0]}}
		}
		if t[c.row] += c.by; t[c.row] == 0 {
			delete(t, c.row)
		}
	}
}

// visible returns what readers see, and checks that it came in order.
func (w *world) visible() tally {
	t := tally{}
	for _, id := range slices.Sorted(maps.Keys(w.stores)) {
		last := map[*partition]int64{}
		for _, c := range w.stores[id].disk.visible() {
			if w.add(t, c); t[c.row] < 0 {
				w.violate("%v is taken back before it is written", c.row)
			}
			if c.table != copies.name || w.auditor == nil {
				continue
			}
			part := w.partitionOf[c.values[0]]
			if c.values[0] < last[part] {
				w.violate("order %d is copied after order %d of its partition", c.values[0], last[part])
			}
			last[part] = c.values[0]
		}
	}
	return t
}

// difference is empty if the tallies are equal.
func difference(got, want tally) string {
	if maps.Equal(got, want) {
		return ""
	}
	all := maps.Clone(got)
	maps.Copy(all, want)
	var lines []string
	for r := range all {
		if got[r] != want[r] {
			lines = append(lines, fmt.Sprintf("%s has %v %d times, not %d", r.table, r.values, got[r], want[r]))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines[:min(len(lines), 3)], "; ")
}

func (a *auditor) committed(s *store, job string, home bool) {
	w := a.world
	if w.count(audit); !home {
		a.checkDelivery()
		return
	}
	a.home, a.name = s, job
	if !w.must(a.load()) {
		return
	}
	a.due = w.visible()
	if !w.must(a.addOutbox(a.due)) {
		return
	}
	rest, err := a.finishFromState()
	if err != nil {
		w.violate("the stored state cannot be resumed: %w", err)
		return
	}
	total := maps.Clone(a.due)
	w.add(total, rest...)
	if wrong := difference(total, a.probed); wrong != "" {
		w.violate("output, state and offsets disagree: going on from them, %s", wrong)
	}
}

// checkDelivery checks that an outbox brings no row twice, nor one that home has not committed.
// Updates are left to the next commit at home, since an entry may arrive in parts.
func (a *auditor) checkDelivery() {
	for r, n := range a.world.visible() {
		if (r.table == copies.name || r.table == lettersTable) && n > a.due[r] {
			a.world.violate("an outbox has delivered to %s more than home committed", r.table)
		}
	}
}

func (a *auditor) checkFinished() {
	a.finished = true
	if wrong := difference(a.world.visible(), a.answer); wrong != "" {
		a.world.violate("the job has finished, and %s", wrong)
	}
}

// checkLitter checks that a finished job keeps no blob but those that its checkpoint names.
func (a *auditor) checkLitter() {
	if a.world.violation != nil {
		return
	}
	var progress struct{ Manifest []byte }
	var manifest state.Manifest
	if len(a.last.Progress) > 0 {
		a.world.must(json.Unmarshal(a.last.Progress, &progress))
		a.world.must(manifest.UnmarshalBinary(progress.Manifest))
	}
	if disk, ok := a.home.disk.(*memoryDisk); ok {
		named, _ := manifest.Size()
		if a.last.spilled {
			named++
		}
		if kept := disk.wholeBlobs(a.name); len(kept) != named {
			a.world.violate("the checkpoint names %d blobs, and the store keeps %v", named, kept)
		}
	}
}

// wholeBlobs returns the names of a job's blobs, with any chunk that belongs to none.
func (d *memoryDisk) wholeBlobs(job string) (names []string) {
	for key := range d.blobs {
		dot := strings.LastIndex(key[1], ".")
		if key[0] == job && (dot < 0 || d.blobs[[2]string{job, key[1][:dot]}] == nil) {
			names = append(names, key[1])
		}
	}
	slices.Sort(names)
	return names
}

// checkpoint is the stored form of version 1, read here without the code under test.
type checkpoint struct {
	Offsets  map[string]map[string][]byte
	Progress []byte
	Outboxes map[string]struct {
		Parcels []struct{ Table, Blob string }
	}
	spilled bool
}

func (c checkpoint) offset(s connector.Source, partition int) int {
	n, _ := strconv.Atoi(string(c.Offsets[s.ID()][strconv.Itoa(partition)+`\xff`])) // none is 0
	return n
}

// headerBytes is the size of the header of a checkpoint, and of a blob's.
const headerBytes = 9

func chunksOf(first []byte) int { return int(binary.BigEndian.Uint32(first[headerBytes-4:])) }

func (a *auditor) load() error {
	var envelope struct {
		Content checkpoint
		Spilled string
	}
	err := json.Unmarshal(a.home.disk.load(a.name).Body[headerBytes:], &envelope)
	if a.last = envelope.Content; err != nil || envelope.Spilled == "" {
		return err
	}
	a.last.spilled = true
	text, err := a.blob(background, envelope.Spilled)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, &a.last)
}

func (a *auditor) blob(_ context.Context, name string) ([]byte, error) {
	first, err := a.home.disk.blob(a.name, name)
	if err != nil {
		return nil, err
	}
	data := slices.Clip(first[headerBytes:])
	for i := 1; i < chunksOf(first); i++ {
		chunk, err := a.home.disk.blob(a.name, name+"."+strconv.Itoa(i))
		if err != nil {
			return nil, err
		}
		data = append(data, chunk...)
	}
	return data, nil
}

func (a *auditor) addOutbox(t tally) error {
	for _, box := range a.last.Outboxes {
		for _, parcel := range box.Parcels {
			data, err := a.blob(background, parcel.Blob)
			if err != nil {
				return err
			}
			sink := a.job.Sinks[slices.IndexFunc(a.job.Sinks, func(s commit.Sink) bool { return s.Table == parcel.Table })]
			batches, err := commit.Unpack(sink.Fields, data)
			if err != nil {
				return err
			}
			for _, batch := range batches {
				a.world.add(t, changesOf(parcel.Table, batch)...)
			}
		}
	}
	return nil
}

// finishFromState returns what one batch writes that takes all the rest of the input.
func (a *auditor) finishFromState() ([]change, error) {
	// A parent that the worker has never heard of makes it restore its state.
	id := strconv.FormatInt(a.world.seen[audit], 10)
	batch := a.home.disk.load(a.name).Batch
	assignment := commit.Assignment{
		Attempt: "audit " + id, Parent: "stored " + id, Batch: batch + 1, Durable: batch, Now: a.world.clock(),
		Progress: a.last.Progress, Outbox: make([]bool, len(a.job.Sinks)),
	}
	for _, each := range a.job.Sources {
		read := commit.Read{Done: true}
		for i, part := range a.world.topics[each.Source.(source).topic] {
			read.Spans = append(read.Spans, spanOf(i, a.last.offset(each, i), len(part.records)))
		}
		read.Spans = append(read.Spans, spanOf(probePartition, 0, keys))
		assignment.Reads = append(assignment.Reads, read)
	}
	a.staging.changes = a.staging.changes[:0]
	_, err := a.pool.Run(background, assignment)
	return a.staging.changes, err
}
