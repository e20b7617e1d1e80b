package simulation

import (
	"iter"
	"slices"
	"time"
)

// scheduler runs tasks one at a time, on a clock of its own. A task is a coroutine that parks at
// every call to the outside, so others may run, or it may be killed, between any two of them.
type scheduler struct {
	now     time.Duration
	steps   int
	tasks   []*task
	current *task
	// spare holds ended tasks, whose stacks have already grown.
	spare []*task
}

type task struct {
	name string
	// process is nil for what goes on outside any run, such as a request in flight.
	process *process
	body    func()
	// It goes on at wake, or as soon as early holds.
	wake  time.Duration
	early func() bool

	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
}

const never = time.Duration(1 << 60)

func (s *scheduler) clock() time.Time { return time.Unix(1e9, 0).Add(s.now).UTC() }

func (s *scheduler) start(p *process, name string, after time.Duration, body func()) {
	var t *task
	if last := len(s.spare) - 1; last >= 0 {
		t, s.spare = s.spare[last], s.spare[:last]
	} else {
		t = &task{}
		t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
			for t.yield = yield; ; {
				t.body()
				if t.body = nil; !yield(struct{}{}) {
					return
				}
			}
		})
	}
	t.name, t.process, t.body, t.wake, t.early = name, p, body, s.now+after, nil
	s.tasks = append(s.tasks, t)
}

// park suspends the current task for a time, or until early holds. Tasks of a killed process do not
// wait: they run to their end, and none of their calls has any effect.
func (s *scheduler) park(d time.Duration, early func() bool) {
	if t := s.current; t.process == nil || !t.process.dead {
		t.wake, t.early = s.now+d, early
		t.yield(struct{}{})
	}
}

func (s *scheduler) due(t *task) time.Duration {
	at := t.wake
	if t.early != nil && t.early() {
		at = s.now
	}
	switch {
	case t.process == nil:
		return at
	case t.process.dead:
		return 0
	}
	return max(at, t.process.frozenUntil)
}

// step runs the task that is due first until it parks, and reports false if none ever will be.
func (s *scheduler) step() bool {
	var first *task
	at := never
	for _, t := range s.tasks {
		if due := s.due(t); due < at {
			first, at = t, due
		}
	}
	if first == nil {
		return false
	}
	s.now, s.current = max(s.now, at), first
	s.steps++
	_, alive := first.resume()
	if s.current = nil; first.body == nil || !alive {
		s.tasks = slices.DeleteFunc(s.tasks, func(t *task) bool { return t == first })
		s.spare = append(s.spare, first)
	}
	return true
}

// drain ends all coroutines, once every process is killed.
func (s *scheduler) drain() {
	for s.step() {
	}
	for _, t := range s.spare {
		t.stop()
	}
}
