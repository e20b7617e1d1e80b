package redis

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/types"
)

type sink struct {
	*table
	store store
}

func newSink(ddl connector.Table, _ connector.Feed) (connector.Sink, error) {
	t, err := newTable(ddl)
	if err != nil {
		return nil, err
	}
	o := t.Options
	_, badTime := types.ParseTime([]byte(o.Text(optTTLTime)), 0)
	switch {
	case t.put == "":
		return nil, refuse.Option(optCommand, "'%s' can fail halfway through a batch, and Redis does not roll back; "+
			"compute the total with SUM and GROUP BY, and write it with 'set', 'hset' or 'zadd'", o.Text(optCommand))
	case o.Has(optTTL) && (o.Int(optTTL) <= 0 || o.Int(optTTL) > math.MaxInt32):
		return nil, refuse.Option(optTTL, "it counts seconds, from 1 to %d", math.MaxInt32)
	case o.Has(optTTLTime) && badTime != nil:
		return nil, refuse.Option(optTTLTime, "'%s' is not a time of day such as 10:00 or 12:12:01", o.Text(optTTLTime))
	case o.Bool(optIfAbsent) && t.put != "SET" && t.layout != keyFieldValue:
		return nil, refuse.Option(optIfAbsent, "it goes with the commands 'set' and 'hset'")
	case strings.HasPrefix(t.prefix, ownPrefix):
		return nil, errOwnKey
	}
	s := &sink{t, store{server: t.server}}
	if t.server.clustered() {
		s.store.tag, err = t.slotTag()
	}
	return s, err
}

// slotTag returns a hash tag that puts the checkpoint in the slot of all the table's keys.
func (t *table) slotTag() (string, error) {
	if tag, ok := hashTag(t.prefix); ok {
		return "{" + tag + "}", nil
	}
	if t.layout == entryOfColumns && !strings.Contains(t.prefix, "}") {
		return "{" + t.prefix + "}", nil
	}
	return "", refuse.Option(optMode, "the table's keys would lie in several slots of the cluster, and one script can write only to one, "+
		"so rows and checkpoint could not commit together; give the keys one hash tag, as in '%s' = '{orders}:', or write to a single server", optPrefix)
}

func (s *sink) ID() string             { return s.id() }
func (s *sink) Store() connector.Store { return s.store }
func (s *sink) Close() error           { return nil }

func (s *sink) Changes() connector.ChangeMode {
	switch {
	case s.remove == "":
		return connector.InsertOnly
	case s.layout != keyPairs && !s.Options.Bool(optIfAbsent) && slices.Equal(slices.Sorted(slices.Values(s.PrimaryKey)), s.identity()):
		return connector.Upsert
	}
	return connector.Retract
}

func (s *sink) Prepare(ctx context.Context) error {
	client, err := s.server.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	if s.layout == entryOfColumns {
		holds, err := client.Do(ctx, client.B().Type().Key(s.prefix).Build()).ToString()
		if err != nil {
			return s.server.explain(err)
		}
		if holds != "none" && holds != s.holds {
			return fmt.Errorf("%s: key %q holds a %s, not a stream", s.server.id, s.prefix, holds)
		}
	}
	// The slot leads a cluster's client to the node that will hold the checkpoint.
	info, err := client.Do(ctx, client.B().Info().Build().SetSlot(s.store.tag)).ToString()
	if _, refused := valkey.IsValkeyErr(err); refused {
		slog.Warn("cannot tell whether Redis may evict the checkpoint; allow the INFO command", "error", s.server.explain(err))
		return nil
	}
	if err != nil {
		return s.server.explain(err)
	}
	return s.checkServer(info)
}

// checkServer refuses a server that cannot keep a checkpoint, going by its answer to INFO.
func (s *sink) checkServer(info string) error {
	facts := map[string]string{}
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		facts[name] = value
	}
	major, _, _ := strings.Cut(facts["redis_version"], ".")
	switch policy := facts["maxmemory_policy"]; {
	case len(major) == 1 && major < "7":
		return fmt.Errorf("%s is Redis %s; a sink needs 7.0 or later, where a script can check its permissions before it writes", s.server.id, facts["redis_version"])
	case facts["cluster_enabled"] == "1" && !s.server.clustered():
		return s.server.notSingle()
	case strings.HasPrefix(policy, "allkeys-") && facts["maxmemory"] != "0" && !s.Options.Bool(optAllowEviction):
		return fmt.Errorf("%s has maxmemory-policy %s, so it may evict the job's checkpoint, and the job would then repeat its rows; "+
			"use noeviction or a volatile-* policy, or accept that with '%s' = 'true'", s.server.id, policy, optAllowEviction)
	case facts["aof_enabled"] == "0":
		slog.Warn("Redis has appendonly off: if it restarts, the job goes back to its last snapshot with it", "server", s.server.id)
	}
	return nil
}

// lifetime returns the seconds for which a key written now lives, or 0 for ever, and whether a key
// that already has an expiry keeps it.
func (s *sink) lifetime(now time.Time) (seconds int64, once bool) {
	if o := s.Options; o.Has(optTTL) || !o.Has(optTTLTime) {
		return o.Int(optTTL), o.Bool(optTTLOnce)
	}
	millis, _ := types.ParseTime([]byte(s.Options.Text(optTTLTime)), 0)
	year, month, day := now.In(s.Zone).Date()
	end := time.Date(year, month, day, 0, 0, int(millis/1000), 0, s.Zone)
	if end.Unix() <= now.Unix() {
		end = time.Date(year, month, day+1, 0, 0, int(millis/1000), 0, s.Zone)
	}
	return end.Unix() - now.Unix(), true
}
