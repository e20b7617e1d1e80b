// Command lookups measures lookup joins, checks every joined row, and prints the tables of docs/lookups.md.
//
//	go run ./bench/lookups            all sections
//	go run ./bench/lookups caches     cache off, partial and full against a slow store
//	go run ./bench/lookups postgres   no cache, against one query for each row
//	go run ./bench/lookups retry      some keys late, against none late
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"runtime"
	"time"

	"github.com/pawl-sql/pawl/internal/wording"
)

var (
	workers = flag.Int("workers", runtime.GOMAXPROCS(0), "the parallelism of each job")
	rounds  = flag.Int("rounds", 3, "retry: how many runs each median is taken from")
	length  = flag.Duration("length", 2*time.Second, "how long each job is fed; twice that in the retry section")
)

var ctx = context.Background()

func main() {
	flag.Parse()
	sections := map[string]func(){"caches": measureCaches, "postgres": measurePostgres, "retry": measureRetry}
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"caches", "postgres", "retry"}
	}
	for _, name := range names {
		if sections[name] == nil {
			log.Fatal("usage: lookups [flags] [caches] [postgres] [retry]")
		}
	}
	for _, name := range names {
		fmt.Printf("%s, with %d workers on %d cores:\n", name, *workers, runtime.NumCPU())
		sections[name]()
		fmt.Println()
	}
}

func rounded(x float64) string { return wording.Grouped(int64(x + 0.5)) }
