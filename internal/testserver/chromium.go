package testserver

import (
	"os/exec"
	"testing"
)

// Chromium returns the path of the browser. If there is none it skips the test, or fails it when CI is true.
func Chromium(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	giveUp(t, "the status page's suite needs chromium on the PATH; on Debian, apt-get install chromium")
	return ""
}
