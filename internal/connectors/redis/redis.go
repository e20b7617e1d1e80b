// Package redis is the 'redis' connector, for Redis and Valkey. Its options are those of the
// connector that most Flink users have, with streams and one-hash-a-row tables added.
package redis

import (
	"maps"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/tlsoptions"
	"github.com/pawl-sql/pawl/internal/types"
)

const (
	optMode             = "redis-mode"
	optHost             = "host"
	optPort             = "port"
	optClusterNodes     = "cluster-nodes"
	optMaster           = "master.name"
	optSentinels        = "sentinels.info"
	optSentinelPassword = "sentinels.password"
	optUsername         = "username"
	optPassword         = "password"
	optDatabase         = "database"
	optTimeout          = "timeout"
	optSSL              = "ssl"
	optCommand          = "command"
	optStructure        = "value.data.structure"
	optPrefix           = "key-prefix"
	optStream           = "stream"
	optTTL              = "ttl"
	optTTLOnce          = "ttl.key.not.absent"
	optTTLTime          = "ttl.on.time"
	optIfAbsent         = "set.if.absent"
	optAllowEviction    = "sink.allow-eviction"
	optStartup          = "scan.startup.mode"
	optSkipMissing      = "scan.skip-missing"
)

// Connector returns the connector.
func Connector() connector.Connector {
	return connector.Connector{
		Name:    "redis",
		Doc:     "Strings, hashes and streams in Redis or Valkey.",
		Options: options(),
		Metadata: func(o connector.Options) []connector.Metadata {
			if !o.Has(optStream) {
				return nil
			}
			return []connector.Metadata{{Key: "id", Type: types.String().Required()}}
		},
		NewSource: newSource,
		NewLookup: newLookup,
		NewSink:   newSink,
	}
}

func options() []connector.Option {
	all := []connector.Option{
		{Name: optMode, Default: "single", Choices: []string{"single", "cluster", "sentinel"}, Doc: "how the servers are found"},
		{Name: optHost, Doc: "the server, in single mode"},
		{Name: optPort, Type: connector.IntOption, Default: "6379", Doc: "the server's port"},
		{Name: optClusterNodes, Doc: "some nodes of the cluster, as host:port,host:port"},
		{Name: optMaster, Doc: "the name under which the sentinels know the primary"},
		{Name: optSentinels, Doc: "the sentinels, as host:port,host:port"},
		{Name: optSentinelPassword, Secret: true, Doc: "the sentinels' password"},
		{Name: optUsername, Doc: "the ACL user"},
		{Name: optPassword, Secret: true, Doc: "the password"},
		{Name: optDatabase, Type: connector.IntOption, Default: "0", Doc: "the database's number"},
		{Name: optTimeout, Type: connector.DurationOption, Default: "2000", Doc: "how long to wait for a connection, and for a reply if it is over 5 s"},
		{Name: optSSL, Type: connector.BoolOption, Default: "false", Doc: "whether to use TLS"},
		{Name: optCommand, Required: true, Choices: slices.Sorted(maps.Keys(commands())), Doc: "what the table is, such as 'get', 'hset' or 'xadd'"},
		{Name: optStructure, Default: "column", Choices: []string{"column", "row"}, Doc: "whether a value is one column, or all of them joined by byte 1"},
		{Name: optPrefix, Doc: "text put before every key"},
		{Name: optStream, Doc: "the key of the stream"},
		{Name: optTTL, Type: connector.IntOption, Doc: "the seconds after which a written key expires"},
		{Name: optTTLOnce, Type: connector.BoolOption, Default: "false", Doc: "set an expiry only on a key that has none"},
		{Name: optTTLTime, Doc: "the time of day at which a written key expires, such as 10:00"},
		{Name: optIfAbsent, Type: connector.BoolOption, Default: "false", Doc: "leave a string or a hash's field that exists as it is"},
		{Name: optAllowEviction, Type: connector.BoolOption, Default: "false", Doc: "write to a server that may evict the checkpoint"},
		{Name: optStartup, Default: "earliest-offset", Choices: []string{"earliest-offset", "latest-offset"}, Doc: "where a job with no checkpoint starts"},
		{Name: optSkipMissing, Type: connector.BoolOption, Default: "false", Doc: "go on when unread entries were trimmed or deleted"},
		// These two are the engine's, declared here for their other unit and default.
		{Name: "lookup.cache.ttl", Type: connector.IntOption, Default: "-1", Doc: "the seconds for which a key stays cached"},
		{Name: "lookup.cache.caching-missing-key", Type: connector.BoolOption, Default: "false", Doc: "whether a missing key is cached"},
		{Name: "lookup.cache.load-all", Ignored: true, Doc: "the fields that a batch needs are fetched together"},
		{Name: "max.retries", Aliases: []string{"sink.max-retries"}, Ignored: true, Doc: "see 'lookup.max-retries' and the setting 'pawl.retry.timeout'"},
		{Name: "audit.log", Ignored: true, Doc: "rows are not logged"},
	}
	for _, name := range []string{"maxTotal", "maxIdle", "minIdle", "io.pool.size", "event.pool.size"} {
		all = append(all, connector.Option{Name: name, Ignored: true, Doc: "each worker pipelines over one connection"})
	}
	for _, name := range []string{"sink.limit", "sink.limit.*"} {
		all = append(all, connector.Option{Name: name, Ignored: true, Doc: "writes are neither slowed nor capped"})
	}
	return append(all, tlsoptions.Declare()...)
}
