package testserver

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

var sparkSpec = Spec{Name: "spark", Program: "spark-submit", Conda: []string{"pyspark=4.1.2"}}

// SparkHome returns the folder of Spark 4, which it installs if need be. It gives up as Python does.
func SparkHome(t testing.TB) string {
	t.Helper()
	home, err := InstallSpark()
	if err != nil {
		giveUp(t, "the Spark suite: %v", err)
	}
	return home
}

// InstallSpark is SparkHome for a program that is no test.
func InstallSpark() (home string, err error) {
	if _, err := findProgram(Spec{Program: "java"}); err != nil {
		return "", err
	}
	if home := os.Getenv("SPARK_HOME"); home != "" {
		return home, nil
	}
	bin, err := findProgram(sparkSpec)
	if err != nil {
		return "", err
	}
	// pip and conda keep Spark inside its Python package.
	if packaged, _ := filepath.Glob(filepath.Join(bin, "..", "lib", "python*", "site-packages", "pyspark")); len(packaged) > 0 {
		return filepath.EvalSymlinks(packaged[0])
	}
	return filepath.Dir(bin), nil
}

// Javac returns the compiler of Java 17: another release would make other bytes of the same source.
func Javac(t testing.TB) string {
	t.Helper()
	if said, err := exec.Command("javac", "-version").CombinedOutput(); err == nil && strings.Contains(string(said), "javac 17.") {
		return "javac"
	}
	folder, err := install(Spec{Name: "jdk"}, []string{"openjdk=17"}, createEnvironment)
	if err != nil {
		giveUp(t, "put Java 17's javac on the PATH, or micromamba to install it: %v", err)
	}
	return filepath.Join(folder, "bin", "javac")
}

func sparkDaemon(home, class, host string, flags func(*Server) []string) Spec {
	ready := func(s *Server) error {
		conn, err := net.Dial("tcp", net.JoinHostPort(host, strconv.Itoa(s.Ports[0])))
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return Spec{Name: "spark", Program: "java", Ports: 2, Ready: ready, Command: func(s *Server) []string {
		return append([]string{
			"env", "SPARK_HOME=" + home, "SPARK_SCALA_VERSION=2.13", "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS=" + s.Folder,
			s.Program("java"), "-Xmx256m", "-XX:TieredStopAtLevel=1", "-Dspark.master.rest.enabled=false", "-cp", filepath.Join(home, "jars", "*"),
			"org.apache.spark.deploy." + class, "--host", host, "--port", strconv.Itoa(s.Ports[0]), "--webui-port", strconv.Itoa(s.Ports[1]),
		}, flags(s)...)
	}}
}

// SparkMaster is the master of a standalone cluster. Its URL is spark:// and its Address.
func SparkMaster(home string) Spec {
	return sparkDaemon(home, "master.Master", "127.0.0.1", func(*Server) []string { return nil })
}

// SparkWorker is a worker with four cores. Spark takes workers with other loopback names for other
// machines, as it must to run speculative copies of tasks.
func SparkWorker(home string, master *Server, host string) Spec {
	return sparkDaemon(home, "worker.Worker", host, func(s *Server) []string {
		return []string{"--cores", "4", "--memory", "2g", "--work-dir", s.Folder, fmt.Sprint("spark://", master.Address())}
	})
}
