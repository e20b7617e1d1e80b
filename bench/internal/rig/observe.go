package rig

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"strconv"
	"strings"
)

// Metrics returns the samples that a job serves with --http, by name without labels.
func Metrics(ctx context.Context, address string) (map[string]float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	request.Header.Set("Accept-Encoding", "identity") // a compressor would be the largest thing on the job's heap
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	samples, lines := map[string]float64{}, bufio.NewScanner(response.Body)
	for lines.Scan() {
		line := lines.Text()
		if value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64); err == nil && line[0] != '#' {
			samples[line[:max(strings.IndexAny(line, "{ "), 0)]] += value
		}
	}
	return samples, lines.Err()
}

// ProcField returns a number from one of a process's files in /proc, counted from a mark.
// It is NaN where there is no such file, as for a real cluster's proxy.
func ProcField(pid int, file, mark string, index int) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(text), mark)
	if fields := strings.Fields(rest); index < len(fields) {
		if n, err := strconv.ParseFloat(fields[index], 64); err == nil {
			return n
		}
	}
	return math.NaN()
}
