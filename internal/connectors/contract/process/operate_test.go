package process_test

import (
	"fmt"
	"testing"

	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
)

func TestOperatingAnEmbeddedQueue(t *testing.T) {
	letters := fmt.Sprintf("'connector' = 'filesystem', 'path' = '%s', 'format' = 'json'", t.TempDir())
	process.Queue{Write: "'consumer' = 'c'", Read: "'consumer' = 'c'", Letters: letters}.Test(t)
}
