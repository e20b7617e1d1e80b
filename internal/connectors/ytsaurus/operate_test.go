package ytsaurus_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

func TestOperating(t *testing.T) {
	s := localSite(t)
	options := func(name string) string {
		return fmt.Sprintf("'connector' = 'ytsaurus', 'proxy' = '%s', 'path' = '%s/%s'", s.options["proxy"], s.folder, name)
	}
	schema := wire.Schema{{Name: "n", Type: wire.Of("utf8").Optional()}, {Name: wire.Timestamp, Type: wire.Of("uint64").Optional()}}
	check(t, s.admin.Ensure(t.Context(), s.folder+"/events", schema, nil))
	consumer := s.folder + "/consumer"
	process.Queue{
		Write: options("events"), Read: options("events") + ", 'consumer' = '" + consumer + "'", Letters: options("letters"), Timed: true,
		Consumer: func() string {
			if !must(client.Call(t.Context(), s.admin, api.ExistsNode, api.Path{Path: consumer})).Body.Exists {
				return ""
			}
			query := "CREATE TABLE c (`offset` BIGINT) WITH (" + options("consumer") + "); SELECT * FROM c"
			return strings.Fields(clitest.Run(t, t.TempDir(), "sql", "--until-drained", "--format", "csv", "-e", query))[1]
		},
	}.Test(t)
}
