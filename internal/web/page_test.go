package web

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/datagen"
	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/monitor"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/testserver"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this folder")

const markup = `<img src=x onerror=alert(1)>`

// markedUp has markup in all that the page takes from the user, and a password that it must not show.
const markedUp = `
SET 'pawl.dead-letter.table' = 'rejects';
CREATE TABLE names (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED) WITH ('lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '10');
INSERT INTO names VALUES (1, '1'), (2, '` + markup + `');
CREATE TABLE ` + "`<b>orders</b>`" + ` (id INT, pt AS PROCTIME())
  WITH ('connector' = 'flaky', 'password' = 'hunter2', 'rows-per-second' = '200', 'fields.id.min' = '1', 'fields.id.max' = '2');
CREATE TABLE totals (id INT, total BIGINT, PRIMARY KEY (id) NOT ENFORCED);
SET 'pipeline.name' = '` + markup + ` & #1';
INSERT INTO totals SELECT o.id, SUM(CAST(n.name AS BIGINT)) FROM ` + "`<b>orders</b>`" + ` AS o
JOIN names FOR SYSTEM_TIME AS OF o.pt AS n ON o.id = n.id WHERE n.name <> '<script>' GROUP BY o.id;
`

const branching = `
CREATE TABLE a (n INT) WITH ('connector' = 'datagen', 'number-of-rows' = '100');
CREATE TABLE b (n INT) WITH ('connector' = 'datagen', 'number-of-rows' = '50');
CREATE TABLE joined (n INT) WITH ('connector' = 'blackhole');
CREATE TABLE counted (n BIGINT) WITH ('connector' = 'blackhole');
SET 'pipeline.name' = 'branching';
EXECUTE STATEMENT SET BEGIN
INSERT INTO joined SELECT a.n FROM a LEFT JOIN (SELECT DISTINCT n / 2 AS n FROM b) AS b ON a.n = b.n;
INSERT INTO counted SELECT COUNT(*) FROM (SELECT n FROM a UNION ALL SELECT n FROM b) WHERE n > 0;
END;
`

func TestPageInChromium(t *testing.T) {
	var board monitor.Board
	server := listen(t, &board)
	page := browse(t, server.URL)
	page.await("#nothing", "No job has started yet")

	runScript(t, &board, branching+markedUp, flaky())
	page.await("#name", markup+" & #1")
	page.await("#state", "running")
	page.await("#graph", "<b>orders</b>", "'<script>'", "shuffle")
	page.await("#graph .flowing .rate", "/s")
	page.await("#aborts", "transient", "Batch 1", markup+" is down")
	page.await("#letters", markup)
	page.await("#caches", "names", "%")
	page.await("#batches", " ms")
	page.await("#throughput:has(.line)", "Read", "Written")
	page.await("#lag:has(.line)", "<b>orders</b>")
	page.await("#commit:has(.line)", "Slowest")
	page.point("#commit")
	page.await("#commit .legend .quiet", ":") // the time under the pointer
	page.holds(`!document.querySelector("main img, nav img, main script")`)
	page.holds(`fetch("page/view.json").then((r) => r.text()).then((view) => view.includes("totals") && !view.includes("hunter2"))`)
	page.do(chromedp.Click(chromedp.CSS(".step.sink")))
	page.await("#step", "Write totals connector=", "guarantee=")

	page.holds(`getComputedStyle(document.body).backgroundColor === "rgb(245, 246, 249)"`)
	page.photograph("light")
	dark := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}}
	if _, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, dark); err != nil {
		t.Fatal(err)
	}
	page.holds(`getComputedStyle(document.body).backgroundColor === "rgb(14, 17, 23)"`)

	page.do(chromedp.Click(chromedp.CSS("nav a.done")))
	page.await("#state", "done")
	page.await("#graph", "100 rows", "50 rows")
	page.holds(`new Set([...document.querySelectorAll(".step")].map((s) => s.style.left + s.style.top)).size === document.querySelectorAll(".step").length`)
	page.photograph("dark")
	page.do(chromedp.Click(chromedp.CSS("nav a.running")), chromedp.EmulateViewport(390, 800))
	page.await("#name", markup)
	page.holds(`document.documentElement.scrollWidth <= 390`)
	page.photograph("narrow")

	if faults := page.faults(); len(faults) > 0 {
		t.Errorf("the browser's console has: %q", faults)
	}
	server.Close()
	page.await("#offline", "does not answer")
}

// flakySource fails its first read.
type flakySource struct {
	connector.Source
	failed atomic.Bool
}

func (s *flakySource) Read(ctx context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	if !s.failed.Swap(true) {
		return nil, connector.Mark(errors.New(markup+" is down"), connector.ErrTransient)
	}
	return s.Source.Read(ctx, span, out)
}

func flaky() connector.Connector {
	flaky := datagen.Connector()
	flaky.Name, flaky.Options = "flaky", append(slices.Clone(flaky.Options), connector.Option{Name: "password", Secret: true})
	flaky.NewSource = func(table connector.Table, scan connector.Scan) (connector.Source, error) {
		source, err := datagen.Connector().NewSource(table, scan)
		return &flakySource{Source: source}, err
	}
	return flaky
}

// runScript runs a script until the test ends.
func runScript(t *testing.T, board *monitor.Board, script string, more connector.Connector) {
	t.Helper()
	statements, err := sql.Parse("script", script)
	if err != nil {
		t.Fatal(err)
	}
	e, err := engine.New(engine.Config{
		Store: t.TempDir(), Style: results.Table, Stdout: io.Discard, Stderr: io.Discard, Board: board, Connectors: []connector.Connector{more},
	})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := errors.Join(e.Run(t.Context(), statements), e.Close()); err != nil {
			t.Error(err)
		}
	})
}

// browser is a tab of Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	logged []string
}

func browse(t *testing.T, url string) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testserver.Chromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx, chromedp.WithAllocatorOptions(options...))
	t.Cleanup(cancel)
	b := &browser{t: t, ctx: ctx}
	b.do(chromedp.EmulateViewport(1280, 900))
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.logged = append(b.logged, fmt.Sprint(message))
			b.mu.Unlock()
		}
	}()
	b.do(chromedp.Navigate(url))
	return b
}

// faults returns all that the console has shown: exceptions, failed loads and breaches of the content policy.
func (b *browser) faults() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.logged)
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// await waits until an element is visible and holds each of the texts.
func (b *browser) await(selector string, texts ...string) {
	b.t.Helper()
	visibleText := fmt.Sprintf(`[...document.querySelectorAll(%q)].find((e) => e.checkVisibility())?.textContent ?? ""`, selector)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](visibleText))
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got, text) }) {
			return
		}
		if err != nil || time.Now().After(deadline) {
			b.t.Fatalf("%s shows %q, want %q; error: %v; console: %q", selector, got, texts, err, b.faults())
		}
	}
}

// point moves the mouse to the middle of an element.
func (b *browser) point(selector string) {
	b.t.Helper()
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{
		const element = document.querySelector(%q);
		element.scrollIntoView();
		const box = element.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2] }`, selector)))
	if err != nil {
		b.t.Fatal(err)
	}
	b.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
}

func (b *browser) holds(condition string) {
	b.t.Helper()
	if ok, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition, chromedp.EvalAwaitPromise)); !ok {
		b.t.Errorf("does not hold: %s; error: %v", condition, err)
	}
}

func (b *browser) photograph(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
