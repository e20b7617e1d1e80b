package monitor

import (
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/internal/commit"
)

const (
	keptSeconds = 600
	keptEvents  = 50
	// longestText cuts what one message or record may take of the memory and the page.
	longestText = 1000
)

// History is a job's recent past, oldest first.
type History struct {
	// Seconds leaves out those in which nothing happened.
	Seconds []Second `json:"seconds"`
	Batches []Batch  `json:"batches"`
	Aborts  []Abort  `json:"aborts"`
	Letters []Letter `json:"letters"`
}

// Second sums the commits of one second.
type Second struct {
	Unix    int64 `json:"unix"`
	Read    int64 `json:"read"`
	Written int64 `json:"written"`
	Batches int64 `json:"batches"`
	Aborts  int64 `json:"aborts"`
	// Committing is the seconds that its commits took, and Slowest those of the longest.
	Committing float64 `json:"committing"`
	Slowest    float64 `json:"slowest"`
	// Steps adds to each Step.Rows. Lags holds each Source.Lag as the second ended, and Peaks at its highest.
	Steps []int64 `json:"steps"`
	Lags  []int64 `json:"lags"`
	Peaks []int64 `json:"peaks"`
}

// Batch is a committed batch.
type Batch struct {
	Number      uint64    `json:"number"`
	At          time.Time `json:"at"`
	Read        int64     `json:"read"`
	Written     int64     `json:"written"`
	DeadLetters int64     `json:"deadLetters"`
	Committing  float64   `json:"committing"`
}

// Abort is a try that was thrown away, or several in a row that failed alike.
type Abort struct {
	// Batch is 0 for a failure between batches, such as that of a claim.
	Batch   uint64    `json:"batch"`
	At      time.Time `json:"at"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Times   int       `json:"times"`
}

// Letter is a committed dead letter.
type Letter struct {
	At       time.Time `json:"at"`
	Split    string    `json:"split"`
	Unit     string    `json:"unit"`
	Position int64     `json:"position,string"`
	Reason   string    `json:"reason"`
	Record   string    `json:"record"`
}

func (h *History) addAbort(abort Abort) {
	if n := len(h.Aborts); n > 0 && h.Aborts[n-1].Batch == abort.Batch && h.Aborts[n-1].Message == abort.Message {
		abort.Times += h.Aborts[n-1].Times
		h.Aborts = h.Aborts[:n-1]
	}
	h.Aborts = keep(h.Aborts, abort, keptEvents)
}

func (h *History) addLetter(at time.Time, letter commit.Letter) {
	r := letter.Record
	h.Letters = keep(h.Letters, Letter{at, cut(r.Split), r.Unit, r.Position, cut(letter.Reason), cut(string(r.Raw))}, keptEvents)
}

func (h *History) clone() History {
	seconds := slices.Clone(h.Seconds)
	if n := len(seconds); n > 0 { // only the last still changes
		last := &seconds[n-1]
		last.Steps, last.Lags, last.Peaks = slices.Clone(last.Steps), slices.Clone(last.Lags), slices.Clone(last.Peaks)
	}
	return History{seconds, slices.Clone(h.Batches), slices.Clone(h.Aborts), slices.Clone(h.Letters)}
}

// keep appends an item, and drops the oldest past the most.
func keep[T any](items []T, item T, most int) []T {
	return append(items[max(len(items)+1-most, 0):], item)
}

func cut(text string) string {
	if len(text) > longestText {
		text = text[:longestText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
