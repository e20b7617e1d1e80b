package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	gomysql "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/valkey-io/valkey-go"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/store"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/verify"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

// bookkeeping is a job's checkpoint and its pieces of state, as the store's own client sees them.
// An entry is a row, a document, a field, a live key or a file.
type bookkeeping struct{ entries, bytes int64 }

func (b *bookkeeping) add(bytes int) { b.entries, b.bytes = b.entries+1, b.bytes+int64(bytes) }

func weighEmbedded(ctx context.Context, t *verify.Trial) (b bookkeeping, err error) {
	db := store.New(filepath.Join(t.Folder(), "store"), vfs.Default)
	defer func() { err = errors.Join(err, db.Close()) }()
	jobs, err := db.Table(ctx, "$jobs")
	if err != nil {
		return b, err
	}
	page, err := db.Scan(ctx, jobs.ID, []store.Range{{}}, store.Limit{})
	for row := range page.Keys.Len() {
		b.add(len(page.Values.At(row)))
	}
	return b, err
}

func weighFiles(_ context.Context, t *verify.Trial) (b bookkeeping, err error) {
	err = filepath.WalkDir(t.Folder(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(path, "/_pawl/") {
			return err
		}
		if info, err := entry.Info(); err == nil { // else the job has just removed it
			b.add(int(info.Size()))
		}
		return nil
	})
	return b, err
}

func weighYTsaurus(ctx context.Context, proxy string, t *verify.Trial) (b bookkeeping, err error) {
	c := client.NewCluster(client.Config{Addresses: []string{proxy}}).NewClient()
	defer c.Close()
	for _, query := range []string{"body from [%s/checkpoints]", "data from [%s/state]"} {
		reply, err := c.Select(ctx, fmt.Sprintf(query, t.Place()))
		if err != nil {
			return b, err
		}
		rows, err := wire.ReadRows(reply.Attachments)
		if err != nil {
			return b, err
		}
		for _, row := range rows {
			b.add(len(row[0].Bytes))
		}
	}
	return b, nil
}

const weighTables = `SELECT COUNT(*), COALESCE(SUM(size), 0) FROM (
	SELECT job, LENGTH(body) AS size FROM pawl_checkpoints UNION ALL SELECT job, LENGTH(data) FROM pawl_blobs) AS kept WHERE job = `

func weighPostgres(ctx context.Context, s *testserver.Server, t *verify.Trial) (b bookkeeping, err error) {
	conn, err := pgx.Connect(ctx, jdbctest.PostgresURL(s))
	if err != nil {
		return b, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, weighTables+"$1", t.Job).Scan(&b.entries, &b.bytes)
	return b, err
}

func weighMySQL(ctx context.Context, s *testserver.Server, t *verify.Trial) (b bookkeeping, err error) {
	dialer, err := gomysql.NewConnector(jdbctest.MySQLConfig(s))
	if err != nil {
		return b, err
	}
	db := sql.OpenDB(dialer)
	defer db.Close()
	err = db.QueryRowContext(ctx, weighTables+"?", t.Job).Scan(&b.entries, &b.bytes)
	return b, err
}

func weighMongoDB(ctx context.Context, s *testserver.Server, t *verify.Trial) (b bookkeeping, err error) {
	c, err := mongo.Connect(options.Client().ApplyURI(mongoURI(s.Address())))
	if err != nil {
		return b, err
	}
	defer func() { err = errors.Join(err, c.Disconnect(ctx)) }()
	for _, name := range []string{"_pawl_checkpoints", "_pawl_blobs"} {
		var documents []bson.Raw
		cursor, err := c.Database(mongoDatabase).Collection(name).Find(ctx, bson.M{"_id": bson.Regex{Pattern: "^" + regexp.QuoteMeta(t.Job)}})
		if err == nil {
			err = cursor.All(ctx, &documents)
		}
		if err != nil {
			return b, err
		}
		for _, document := range documents {
			b.add(len(document))
		}
	}
	return b, nil
}

func weighRedis(ctx context.Context, s *testserver.Server, t *verify.Trial) (b bookkeeping, err error) {
	c, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{s.Address()}, Password: testserver.ValkeyPassword, ForceSingleClient: true, DisableCache: true, PipelineMultiplex: -1,
	})
	if err != nil {
		return b, err
	}
	defer c.Close()
	fields, err := c.Do(ctx, c.B().Hgetall().Key("_pawl:job:"+t.Job).Build()).AsStrMap()
	for _, value := range fields {
		b.add(len(value))
	}
	return b, err
}

// journals follows the checkpoint topics, to know what compaction would leave of each.
type journals struct {
	address string
	byJob   map[string]*journal
}

type journal struct {
	client *kgo.Client
	// live has the size of each key's last value.
	live map[string]int
}

func (all *journals) weigh(ctx context.Context, t *verify.Trial) (b bookkeeping, err error) {
	j := all.byJob[t.Job]
	if j == nil {
		j = &journal{live: map[string]int{}}
		j.client, err = kgo.NewClient(kgo.SeedBrokers(all.address), kgo.ConsumeTopics(t.Job+"_checkpoints"),
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableClientMetrics())
		if err != nil {
			return b, err
		}
		all.byJob[t.Job] = j
	}
	// The job is committing, so a record that is newer than the question soon comes.
	for asked, caughtUp := time.Now(), false; !caughtUp; {
		fetches := j.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return b, err
		}
		fetches.EachRecord(func(r *kgo.Record) {
			if j.live[string(r.Key)] = len(r.Value); r.Value == nil {
				delete(j.live, string(r.Key))
			}
			caughtUp = r.Timestamp.After(asked)
		})
	}
	for _, size := range j.live {
		b.add(size)
	}
	return b, nil
}

func (all *journals) close() {
	for _, j := range all.byJob {
		j.client.Close()
	}
}
