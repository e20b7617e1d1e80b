package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/drill"
)

func realCluster() string { return os.Getenv("YT_PROXY") }

// measuredOn is the label of every figure.
func measuredOn() string {
	where := fmt.Sprintf("pawl serve, not a real cluster; server and job share %d cores", runtime.NumCPU())
	if realCluster() != "" {
		where = fmt.Sprintf("the YTsaurus cluster %s; the job has %d cores", realCluster(), runtime.NumCPU())
	}
	label := fmt.Sprintf("Measured on %s (%s/%s, %s)", where, runtime.GOOS, runtime.GOARCH, time.Now().UTC().Format(time.DateOnly))
	return strings.TrimSuffix(label+"; "+*note, "; ") + "."
}

// cluster is an empty folder, on a new server or on the real cluster.
type cluster struct {
	drill.Site
	admin *client.Client
	// pid is that of the server, or 0.
	pid int
	// labs counts those that were set up.
	labs int
	// session, if set, runs the timed jobs in place of a process for each.
	session *session
}

func (c *cluster) runOn(s *session) { c.session, c.Driver = s, s }

// withCluster passes serveFlags to the server, if it starts one.
func withCluster(ctx context.Context, use func(*cluster) error, serveFlags ...string) (err error) {
	c := &cluster{Site: drill.Site{Folder: "//tmp/pawl-bench-" + rand.Text(), Token: os.Getenv("YT_TOKEN"), Pawl: pawl()}}
	if c.Dir, err = os.MkdirTemp(*workDir, "pawl-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(c.Dir)
	config := client.Config{Proxy: realCluster(), Token: c.Token}
	if config.Proxy == "" {
		stop, err := c.serve(ctx, serveFlags)
		if err != nil {
			return err
		}
		defer stop()
		config.Addresses = c.Proxies
	}
	found := client.NewCluster(config)
	if c.Proxies, err = found.Proxies(ctx); err != nil {
		return err
	}
	c.admin = found.NewClient()
	defer c.admin.Close()
	if err = use(c); c.pid == 0 {
		_, removal := client.Call(context.WithoutCancel(ctx), c.admin, api.RemoveNode, api.RemoveRequest{Path: c.Folder, Force: true})
		err = errors.Join(err, removal)
	}
	return err
}

func (c *cluster) serve(ctx context.Context, flags []string) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	server := pawlCommand(ctx, "serve", append([]string{"serve", "--listen", "127.0.0.1:0", "--store", c.Dir + "/cluster"}, flags...)...)
	stop = func() {
		cancel()
		_ = server.Wait() // it was killed
	}
	stderr, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	said := bufio.NewReader(stderr)
	line, _ := said.ReadString('\n')
	_, addresses, serving := strings.Cut(strings.TrimSpace(line), "RPC proxies: ")
	if !serving {
		stop()
		return nil, fmt.Errorf("the server did not start: %s", line)
	}
	go func() { _, _ = io.Copy(os.Stderr, said) }()
	c.pid, c.Proxies = server.Process.Pid, strings.Split(addresses, ",")
	return stop, nil
}

// options are those of a table in the folder, which is reached through the given proxies.
func (c *cluster) options(table string, proxies []string) string {
	return fmt.Sprintf("'connector' = 'ytsaurus', 'rpc-proxy' = '%s', 'checkpoint-path' = '%s/pawl', 'path' = '%[2]s/%s'", strings.Join(proxies, ","), c.Folder, table)
}
