package rig

import (
	"fmt"
	"strings"
)

// PrintHeader begins a Markdown table whose first column names the rows, and whose others hold figures.
func PrintHeader(titles ...string) {
	fmt.Printf("\n| %s |\n|---|%s\n", strings.Join(titles, " | "), strings.Repeat("--:|", len(titles)-1))
}

// PrintRow continues the table.
func PrintRow(cells ...any) {
	row := "|"
	for _, cell := range cells {
		row += fmt.Sprintf(" %v |", cell)
	}
	fmt.Println(row)
}
