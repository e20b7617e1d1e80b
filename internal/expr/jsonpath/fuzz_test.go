package jsonpath

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"testing"
	"unicode/utf8"
)

const sampleDocument = `{"a":[1,{"a":{"b":null},"b":[]}],"b":-2.5e3,"a":[[0],{"a":"\u00e9\ud83d\ude00\n"}],"it's":true}`

// FuzzDocument follows a route through a document, as a path and in the standard library's tree.
func FuzzDocument(f *testing.F) {
	f.Add(sampleDocument, "a", uint8(1))
	f.Add(`{"it's\"":[[true]]}`, `it's"`, uint8(0))
	f.Fuzz(func(t *testing.T, text, key string, index uint8) {
		var d Document
		var want any
		root, err := d.Parse(text)
		if err == nil && !json.Valid([]byte(text)) {
			t.Fatal("it is accepted, and is not JSON")
		}
		if json.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) || !utf8.ValidString(key) {
			return
		}
		if err != nil {
			if len(text) < maxDepth && !longExponent.MatchString(text) {
				t.Fatal(err)
			}
			return
		}
		quoted, _ := json.Marshal(key)
		for path := "lax $"; want != nil; {
			p, err := Compile(path)
			if err != nil {
				t.Fatal(err)
			}
			var got any
			if found, err := d.Find(root, p); found == nil || json.Unmarshal(d.Append(nil, found), &got) != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s finds %v and %v, want %v", path, got, err, want)
			}
			if object, ok := want.(map[string]any); ok {
				path, want = path+"["+string(quoted)+"]", object[key]
			} else if array, ok := want.([]any); ok && len(array) > 0 && len(path) < maxSteps {
				path, want = path+"["+strconv.Itoa(int(index)%len(array))+"]", array[int(index)%len(array)]
			} else {
				return
			}
		}
	})
}

var longExponent = regexp.MustCompile(`[eE][-+]?\d{10}`)

// FuzzPath checks that whatever a path finds is JSON, and that a lax path finds what a strict one does.
func FuzzPath(f *testing.F) {
	for _, path := range []string{"$.a[1].a", "$..a[0:-1]", `$['a','b']`, `$["it's"]`, "$.*[*]", "$.a.length()", "$.a[-1,0]"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		find := func(mode string) string {
			var d Document
			root, _ := d.Parse(sampleDocument)
			p, err := Compile(mode + " " + path)
			if err != nil {
				return ""
			}
			found, _ := d.Find(root, p)
			if found == nil {
				return ""
			}
			return string(d.Append(nil, found))
		}
		if lax, strict := find("lax"), find("strict"); lax != "" && !json.Valid([]byte(lax)) || strict != "" && strict != lax {
			t.Fatalf("lax finds %s, and strict %s", lax, strict)
		}
	})
}
