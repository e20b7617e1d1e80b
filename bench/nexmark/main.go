// Command nexmark does the heavy work of bench/nexmark.py.
//
//	nexmark generate FOLDER EVENTS FILES   writes the input
//	nexmark digest FOLDER                  prints the count and a hash of the rows that an output comes to
//	nexmark profile FILE SCRIPT...         runs scripts as `pawl run` does, and writes their CPU profile
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strconv"

	"github.com/pawl-sql/pawl/internal/cli"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 4 && args[0] == "generate":
		events, eventsErr := strconv.Atoi(args[2])
		files, filesErr := strconv.Atoi(args[3])
		if err := errors.Join(eventsErr, filesErr); err != nil {
			return err
		}
		return generate(args[1], events, files)
	case len(args) == 2 && args[0] == "digest":
		d, err := digestFolder(args[1])
		if err == nil {
			fmt.Println(d)
		}
		return err
	case len(args) >= 3 && args[0] == "profile":
		return profile(args[1], args[2:])
	}
	return errors.New("usage: nexmark generate FOLDER EVENTS FILES | digest FOLDER | profile FILE SCRIPT [SCRIPT...]")
}

func profile(path string, scripts []string) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	for _, script := range scripts {
		if cli.Main([]string{"run", script, "--store", filepath.Join(filepath.Dir(script), "store")}) != 0 {
			return fmt.Errorf("%s failed", script)
		}
	}
	return nil
}
