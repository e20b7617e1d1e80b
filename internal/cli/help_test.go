package cli_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
)

func TestEveryCommandHasExamplesThatUseItsFlags(t *testing.T) {
	folder := t.TempDir()
	commands := regexp.MustCompile(`(?m)^([a-z]+)\t`).FindAllStringSubmatch(clitest.Run(t, folder, "__complete", ""), -1)
	if len(commands) < 5 {
		t.Fatalf("found only the commands %q", commands)
	}
	for _, command := range commands {
		name := command[1]
		if name == "help" {
			continue
		}
		_, rest, _ := strings.Cut(clitest.Run(t, folder, name, "--help"), "\nExamples:\n")
		examples, flags, _ := strings.Cut(rest, "Flags:\n")
		if !strings.Contains(examples, "pawl "+name) {
			t.Errorf("pawl %s --help has no example", name)
		}
		for _, line := range regexp.MustCompile(`pawl `+name+` .*`).FindAllString(examples, -1) {
			for _, flag := range regexp.MustCompile(` --[a-z-]+`).FindAllString(line, -1) {
				if !strings.Contains(flags, flag+" ") {
					t.Errorf("pawl %s has no flag%s, which an example uses", name, flag)
				}
			}
		}
	}
}
