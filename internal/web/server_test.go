package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/monitor"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/settings"
)

func listen(t *testing.T, board *monitor.Board) *Server {
	t.Helper()
	server, err := Listen(":0", board, "v1.2.3")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server
}

func TestRoutesAndGuards(t *testing.T) {
	server := listen(t, &monitor.Board{})
	if !strings.HasPrefix(server.URL, "http://127.0.0.1:") {
		t.Errorf("with no host it serves at %s", server.URL)
	}
	for _, c := range []struct {
		method, host, path string
		want               int
	}{
		{"GET", "localhost:8080", "/", 200},
		{"GET", "127.0.0.1", "/metrics", 200},
		{"HEAD", "[::1]:8080", "/healthz", 200},
		{"GET", "localhost", "/page/view.json?job=none", 200},
		{"GET", "localhost", "/page/none.js", 404},
		{"GET", "localhost", "/page/..%2fserver.go", 400},
		{"GET", "localhost", "/debug/pprof/", 404},
		{"POST", "localhost", "/page/view.json", 405},
		{"GET", "site.example", "/", 403},
		{"GET", "localhost.example:8080", "/page/view.json", 403},
		{"GET", "127.0.0.1.example", "/metrics", 403},
		{"GET", "", "/metrics", 403},
	} {
		request, response := httptest.NewRequest(c.method, c.path, nil), httptest.NewRecorder()
		request.Host = c.host
		server.http.Handler.ServeHTTP(response, request)
		if response.Code != c.want || response.Header().Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("%s %s for %q: status %d, want %d; headers %v", c.method, c.path, c.host, response.Code, c.want, response.Header())
		}
	}
}

func TestAnyHostIsServedBeyondLoopback(t *testing.T) {
	response := httptest.NewRecorder()
	guarded(http.HandlerFunc(pageFile), "", false).ServeHTTP(response, httptest.NewRequest("GET", "http://pawl.example/", nil))
	if response.Code != http.StatusOK {
		t.Errorf("status %d", response.Code)
	}
}

func TestHealthFollowsLastingFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var board monitor.Board
		job := board.Add("totals", &plan.Job{Settings: settings.Defaults()})
		expect := func(code int, text string) {
			t.Helper()
			response := httptest.NewRecorder()
			if health(response, &board); response.Code != code || response.Body.String() != text {
				t.Errorf("health is %d %q, want %d %q", response.Code, response.Body, code, text)
			}
		}
		job.Aborted(1, errors.New("the server is down"))
		expect(200, "ok\n")
		time.Sleep(patience)
		expect(503, "totals has been failing for 30s: the server is down\n")
		job.Committed(commit.Committed{})
		expect(200, "ok\n")
	})
}
