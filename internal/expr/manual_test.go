package expr

import (
	"slices"
	"testing"
)

func TestEveryFunctionIsDocumentedAndComplete(t *testing.T) {
	for name, overloads := range functionsByName() {
		if !slices.ContainsFunc(overloads, func(fn *function) bool { return fn.doc != "" }) {
			t.Errorf("%s has no doc", name)
		}
		for _, fn := range overloads {
			if fn.expand == nil && (fn.returns == nil || fn.kernel == nil && fn.lazy == nil) {
				t.Errorf("%s(%s) lacks a result type or a kernel", name, fn.args)
			}
		}
	}
}
