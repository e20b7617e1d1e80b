package expr

import "strings"

// Description is what the manual says of one overload of a function.
type Description struct {
	Family string
	// Names are its name and then its aliases.
	Names          []string
	Arguments, Doc string
}

// Descriptions lists the built-in functions, family by family.
func Descriptions() (all []Description) {
	for _, family := range families() {
		for _, fn := range family.functions {
			if fn.doc != "" {
				arguments := strings.ReplaceAll(spellParameters(fn.args), "|", " or ")
				all = append(all, Description{family.title, append([]string{fn.name}, fn.aliases...), arguments, fn.doc})
			}
		}
	}
	return all
}
