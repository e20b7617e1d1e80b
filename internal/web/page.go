package web

import (
	"cmp"
	"embed"
	"encoding/json"
	"net/http"
	"time"

	"github.com/pawl-sql/pawl/internal/monitor"
)

//go:embed page
var page embed.FS

func pageFile(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, page, "page/"+cmp.Or(r.PathValue("file"), "index.html"))
}

// view is all that the page draws. It is for the page alone, and may change with it.
type view struct {
	Version string    `json:"version"`
	Now     time.Time `json:"now"`
	Tabs    []tab     `json:"tabs"`
	Job     *shownJob `json:"job"`
}

type tab struct {
	Name  string        `json:"name"`
	State monitor.State `json:"state"`
}

type shownJob struct {
	monitor.Status
	History monitor.History `json:"history"`
}

// viewHandler shows the job that the query names, or else the first that is running, or else the last.
func viewHandler(board *monitor.Board, version string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, wanted := view{Version: version, Now: time.Now()}, r.URL.Query().Get("job")
		var chosen *monitor.Job
		for _, job := range board.Jobs() {
			status := job.Status()
			v.Tabs = append(v.Tabs, tab{status.Name, status.State})
			if v.Job == nil || status.Name == wanted || v.Job.Name != wanted && !v.Job.Ended.IsZero() {
				v.Job, chosen = &shownJob{Status: status}, job
			}
		}
		if chosen != nil {
			v.Job.History = chosen.History()
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(v) // fails only if the browser has gone
	}
}
