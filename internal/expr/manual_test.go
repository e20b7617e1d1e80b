package expr

import (
	"slices"
	"strings"
	"testing"
)

func TestEveryFunctionIsDocumentedAndComplete(t *testing.T) {
	for name, overloads := range functionsByName() {
		if !slices.ContainsFunc(overloads, func(fn *function) bool { return fn.doc != "" }) {
			t.Errorf("%s has no doc", name)
		}
		for i, fn := range overloads {
			hides := func(earlier *function) bool {
				return earlier.args == fn.args || earlier.args == "ANY" && fn.args != "" && !strings.Contains(fn.args, ",")
			}
			if slices.ContainsFunc(overloads[:i], hides) {
				t.Errorf("%s(%s) is never chosen: an earlier declaration takes its arguments", name, fn.args)
			}
			if fn.expand == nil && (fn.returns == nil || fn.kernel == nil && fn.lazy == nil) {
				t.Errorf("%s(%s) lacks a result type or a kernel", name, fn.args)
			}
		}
	}
}
