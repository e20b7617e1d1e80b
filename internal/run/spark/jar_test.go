package spark

import (
	"archive/zip"
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pawl-sql/pawl/internal/testserver"
)

var update = flag.Bool("update", false, "rebuild launcher.jar")

func TestJarMatchesItsSource(t *testing.T) {
	sources, err := filepath.Glob("launcher/pawl/*.java")
	check(t, err)
	built := t.TempDir()
	javac := exec.Command(testserver.Javac(t), append([]string{
		"--release", "17", "-proc:none", "-Xlint:all,-path,-classfile", "-Werror",
		"-cp", filepath.Join(testserver.SparkHome(t), "jars", "*"), "-d", built,
	}, sources...)...)
	if said, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, said)
	}
	classes, err := filepath.Glob(filepath.Join(built, "pawl", "*.class"))
	check(t, err)
	// In order, with no times and no compression, so that the bytes depend on the classes alone.
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	for _, class := range classes {
		code, err := os.ReadFile(class)
		check(t, err)
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: "pawl/" + filepath.Base(class), Method: zip.Store})
		check(t, err)
		_, err = entry.Write(code)
		check(t, err)
	}
	check(t, archive.Close())
	if *update {
		check(t, os.WriteFile("launcher.jar", jar.Bytes(), 0o644))
	} else if !bytes.Equal(jar.Bytes(), launcherJar) {
		t.Error("launcher.jar is not what its source compiles to; run this test with -update")
	}
}
