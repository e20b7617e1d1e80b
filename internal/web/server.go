// Package web serves a process's status page, metrics and health over HTTP. It changes nothing.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/internal/monitor"
)

// Server serves a board until it is closed.
type Server struct {
	http *http.Server
	// URL is the address of the status page.
	URL string
}

// ErrBadAddress refuses an address that is misspelt, as opposed to one that is taken.
var ErrBadAddress = errors.New("write it as HOST:PORT, or as :PORT for this machine alone")

// Listen serves at HOST:PORT. With no host it listens on loopback.
func Listen(address string, board *monitor.Board, version string) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return nil, ErrBadAddress
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address, or port 0 for any that is free", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", pageFile)
	routes.HandleFunc("GET /page/{file}", pageFile)
	routes.HandleFunc("GET /page/view.json", viewHandler(board, version))
	routes.Handle("GET /metrics", metricsHandler(board, version))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { health(w, board) })
	s := &Server{URL: "http://" + listener.Addr().String() + "/", http: &http.Server{
		Handler:           guarded(routes, host, listener.Addr().(*net.TCPAddr).IP.IsLoopback()),
		ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}}
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Warn("the status page has stopped", "error", err)
		}
	}()
	return s, nil
}

// Close stops serving.
func (s *Server) Close() error { return s.http.Close() }

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guarded keeps other sites away from the routes. On loopback it refuses a foreign Host, which is
// how a request looks when a site has pointed its own name at this machine.
func guarded(routes http.Handler, ownName string, loopback bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if loopback && !isLocal(r.Host, ownName) {
			http.Error(w, "this server is on loopback, and answers only to localhost or a loopback address", http.StatusForbidden)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

func isLocal(host, ownName string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(name, "localhost") || name != "" && strings.EqualFold(name, ownName)
}

// patience is how long a job may keep failing before the process counts as unhealthy.
const patience = 30 * time.Second

func health(w http.ResponseWriter, board *monitor.Board) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for _, job := range board.Jobs() {
		if status := job.Status(); failingFor(status) >= patience {
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprintf(w, "%s has been failing for %v: %s\n", status.Name, failingFor(status).Round(time.Second), status.Problem)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}

func failingFor(job monitor.Status) time.Duration {
	if job.State != monitor.Retrying {
		return 0
	}
	return time.Since(job.FailingSince)
}
