package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/store"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/verify"
	ytserver "github.com/pawl-sql/pawl/internal/yt/server"
	"github.com/pawl-sql/pawl/internal/yt/yttest"
)

type sink struct {
	name   string
	launch func() (server, error)
	// reads is queries that try the system's source and lookups too.
	reads string
}

// server is where a sink's tables are.
type server struct {
	// options lead through the relay, if there is one.
	options map[string]string
	relay   *testserver.Relay
	// weigh measures what the server keeps of a job besides its tables, past the relay.
	weigh func(context.Context, *verify.Trial) (bookkeeping, error)
	stop  func()
}

func (s server) close() {
	if s.relay != nil {
		s.relay.Close()
	}
	if s.stop != nil {
		s.stop()
	}
}

var sinks = []sink{
	{"Embedded", func() (server, error) { return server{weigh: weighEmbedded}, nil }, fillBuffers + follow + lookUp},
	{"Files", func() (server, error) {
		return server{options: map[string]string{"connector": "filesystem", "path": os.TempDir()}, weigh: weighFiles}, nil
	}, followFiles},
	{"YTsaurus", launchYTsaurus, follow + lookUp},
	{"Kafka", launchKafka, follow + lookUp},
	{"PostgreSQL", func() (server, error) { return launchDatabase(jdbctest.Postgres(), "postgresql", weighPostgres) }, lookUp},
	{"MySQL", func() (server, error) { return launchDatabase(jdbctest.MySQL(), "mysql", weighMySQL) }, lookUp},
	{"MongoDB", launchMongoDB, lookUp},
	{"Redis", launchRedis, follow + lookUpField},
}

func choose(names string) (chosen []sink, err error) {
	if names == "" {
		return sinks, nil
	}
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(sinks, func(s sink) bool { return strings.EqualFold(s.name, name) })
		if i < 0 {
			return nil, fmt.Errorf("there is no sink %q", name)
		}
		chosen = append(chosen, sinks[i])
	}
	return chosen, nil
}

type scales func(context.Context, *testserver.Server, *verify.Trial) (bookkeeping, error)

func behindRelay(spec testserver.Spec, weigh scales) (s server, err error) {
	started, err := testserver.Launch(spec)
	if err != nil {
		return s, err
	}
	s.weigh = func(ctx context.Context, t *verify.Trial) (bookkeeping, error) { return weigh(ctx, started, t) }
	s.stop = started.Stop
	s.relay, err = testserver.NewRelay(testserver.Framing{}, started.Address())
	return s, err
}

func launchDatabase(spec testserver.Spec, scheme string, weigh scales) (server, error) {
	s, err := behindRelay(spec, weigh)
	if err == nil {
		s.options = map[string]string{
			"connector": "jdbc", "url": fmt.Sprintf("jdbc:%s://%s/%s", scheme, s.relay.Address(), jdbctest.Database),
			"username": jdbctest.User, "password": jdbctest.Password,
		}
	}
	return s, err
}

const mongoDatabase = "soak"

func mongoURI(address string) string {
	return "mongodb://" + testserver.MongoDBLogin + "@" + address + "/?directConnection=true"
}

func launchMongoDB() (server, error) {
	s, err := behindRelay(testserver.MongoDB(), weighMongoDB)
	if err == nil {
		s.options = map[string]string{"connector": "mongodb", "uri": mongoURI(s.relay.Address()), "database": mongoDatabase}
	}
	return s, err
}

func launchRedis() (server, error) {
	s, err := behindRelay(testserver.Valkey(), weighRedis)
	if err != nil {
		return s, err
	}
	host, port, err := net.SplitHostPort(s.relay.Address())
	s.options = map[string]string{"connector": "redis", "host": host, "port": port, "password": testserver.ValkeyPassword}
	return s, err
}

func launchKafka() (server, error) {
	broker, err := testserver.LaunchKafka()
	if err != nil {
		return server{}, err
	}
	topics := &journals{address: broker.Address(), byJob: map[string]*journal{}}
	return server{
		options: map[string]string{"connector": "kafka", "properties.bootstrap.servers": broker.Relay.Address()},
		relay:   broker.Relay, weigh: topics.weigh, stop: func() { topics.close(); broker.Stop() },
	}, nil
}

// launchYTsaurus runs the server of pawl serve in this process.
func launchYTsaurus() (server, error) {
	folder, err := os.MkdirTemp("", "pawl-ytsaurus-")
	if err != nil {
		return server{}, err
	}
	db := store.New(folder, vfs.Default)
	ctx, cancel := context.WithCancel(context.Background())
	remove := func() error { cancel(); return errors.Join(db.Close(), os.RemoveAll(folder)) }
	cluster, err := ytserver.Listen(ctx, db, ytserver.Config{Listen: []string{"127.0.0.1:0"}, ProxyMemory: ytserver.DefaultProxyMemory})
	if err != nil {
		return server{}, errors.Join(err, remove())
	}
	proxy, served := cluster.Addresses()[0], make(chan error)
	relay, err := yttest.NewRelay(proxy)
	if err != nil {
		return server{}, errors.Join(err, remove())
	}
	go func() { served <- cluster.Serve(ctx) }()
	return server{
		options: map[string]string{"connector": "ytsaurus", "rpc-proxy": relay.Address()}, relay: relay.Relay,
		weigh: func(ctx context.Context, t *verify.Trial) (bookkeeping, error) { return weighYTsaurus(ctx, proxy, t) },
		stop: func() {
			cancel()
			if err := errors.Join(<-served, remove()); err != nil {
				log.Print("YTsaurus: ", err)
			}
		},
	}, nil
}
