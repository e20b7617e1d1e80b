// Package monitor keeps what the jobs of a process have done lately, for the metrics and the status page.
package monitor

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/internal/plan"
)

// keptEnded is how many jobs stay on the board after their end.
const keptEnded = 20

// Board lists the jobs of a process. Its zero value is empty, and any goroutine may use it.
type Board struct {
	mu   sync.Mutex
	jobs []*Job
}

// Add puts a job on the board, in place of an ended one of its name. Beside a running one it gets a number.
func (b *Board) Add(name string, planned *plan.Job) *Job {
	b.mu.Lock()
	defer b.mu.Unlock()
	name = strings.ToValidUTF8(name, "\uFFFD")
	unique := name
	for n := 2; slices.ContainsFunc(b.jobs, func(j *Job) bool { return j.status.Name == unique && !j.ended() }); n++ {
		unique = fmt.Sprintf("%s #%d", name, n)
	}
	b.jobs = slices.DeleteFunc(b.jobs, func(j *Job) bool { return j.status.Name == unique })
	if oldest := slices.IndexFunc(b.jobs, (*Job).ended); oldest >= 0 && len(b.jobs) >= keptEnded {
		b.jobs = slices.Delete(b.jobs, oldest, oldest+1)
	}
	job := newJob(unique, planned, time.Now)
	b.jobs = append(b.jobs, job)
	return job
}

// Jobs returns the jobs in the order of their starts.
func (b *Board) Jobs() []*Job {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.jobs)
}
