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
	"strings"
	"time"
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
		fmt.Printf("%s, with %d workers on %d cores:\n\n", name, *workers, runtime.NumCPU())
		sections[name]()
		fmt.Println()
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func printHeader(titles ...string) {
	printRow(titles...)
	fmt.Println("|---|" + strings.Repeat("--:|", len(titles)-1))
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// grouped rounds a number, and sets its thousands apart.
func grouped(x float64) string {
	n := int64(x + 0.5)
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(float64(n/1000)), n%1000)
}
