package cli_test

import (
	"flag"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated parts of the manual")

const repository = "../../"

var (
	generatedPart = regexp.MustCompile(`(?s)<!-- generated: ([^\n]*?) -->\n.*?<!-- end generated -->`)
	fencedBlock   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	inlineCode    = regexp.MustCompile("`[^`\n]*`")
	link          = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading       = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readFromRoot(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(repository + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// manualPages returns the text of each page, by its path from the repository's root.
func manualPages(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		names, err := fs.Glob(os.DirFS(repository), pattern)
		if err != nil || len(names) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, name := range names {
			pages[name] = readFromRoot(t, name)
		}
	}
	return pages
}

// blocks returns the contents of a page's code blocks in one language.
func blocks(page, language string) (contents []string) {
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == language {
			contents = append(contents, block[2])
		}
	}
	return contents
}

func TestManualReferencesAreCurrent(t *testing.T) {
	unplaced := references(t)
	for name, page := range manualPages(t) {
		fresh := generatedPart.ReplaceAllStringFunc(page, func(part string) string {
			key := generatedPart.FindStringSubmatch(part)[1]
			text, known := unplaced[key]
			if !known {
				t.Fatalf("%s: the reference %q is unknown, or stands twice", name, key)
			}
			delete(unplaced, key)
			return "<!-- generated: " + key + " -->\n\n" + text + "\n<!-- end generated -->"
		})
		if fresh == page {
			continue
		}
		if !*update {
			t.Errorf("%s is stale; run: go test ./internal/cli -run Manual -update", name)
		} else if err := os.WriteFile(repository+name, []byte(fresh), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for key := range unplaced {
		t.Errorf("no page has the lines <!-- generated: %s --> and <!-- end generated -->", key)
	}
}

func TestManualLinksResolve(t *testing.T) {
	pages, linked := manualPages(t), map[string]bool{"README.md": true}
	for name, page := range pages {
		prose := inlineCode.ReplaceAllString(fencedBlock.ReplaceAllString(page, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
				linked[target] = true
			}
			if _, err := os.Stat(repository + target); err != nil {
				t.Errorf("%s links to %s, and there is no such file", name, match[1])
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", name, match[1])
			}
		}
	}
	for name := range pages {
		if !linked[name] && strings.HasPrefix(name, "docs/") {
			t.Errorf("no page links to %s", name)
		}
	}
}

// anchors names a page's headings as GitHub does.
func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}
