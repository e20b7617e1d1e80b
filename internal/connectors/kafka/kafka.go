// Package kafka is the 'kafka' and 'upsert-kafka' connectors.
//
// franz-go supplies connections, authentication, messages and codecs. Its consumer and producer
// are not used: they allocate for each record, keep positions of their own, and retry inside a
// transaction. Here workers read and build whole record batches, and the engine does the retrying.
package kafka

import (
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

const (
	topicOption       = "topic"
	patternOption     = "topic-pattern"
	keyFieldsOption   = "key.fields"
	keyPrefixOption   = "key.fields-prefix"
	includeOption     = "value.fields-include"
	startup           = "scan.startup"
	bounded           = "scan.bounded"
	discoveryOption   = "scan.topic-partition-discovery.interval"
	skipOption        = "scan.skip-missing"
	partitionerOption = "sink.partitioner"
	prefixOption      = "sink.transactional-id-prefix"
	ledgerOption      = "sink.checkpoint-topic"
)

// Connector returns the 'kafka' connector.
func Connector(formats format.Set) connector.Connector {
	c := describe(formats, false)
	c.Name, c.Doc = "kafka", "Kafka topics, as a stream of rows"
	c.Options = slices.Concat([]connector.Option{
		{Name: "format", Doc: "the format of the records' values; the same as 'value.format'"},
		{Name: "value.format", Doc: "the format of the records' values"},
		{Name: "key.format", Doc: "the format of the records' keys"},
		{Name: keyFieldsOption, Doc: "the columns that make the key, separated by ';'"},
		{Name: startup + ".mode", Default: groupOffsets, Choices: []string{groupOffsets, earliestOffset, latestOffset, byTimestamp, specificOffsets},
			Doc: "where a job with no checkpoint starts"},
		{Name: startup + ".timestamp-millis", Type: connector.IntOption, Doc: "the time to start at, in milliseconds since 1970"},
		{Name: startup + ".specific-offsets", Doc: "the offsets to start at, as in 'partition:0,offset:42;partition:1,offset:300'"},
	}, c.Options)
	return c
}

// UpsertConnector returns the 'upsert-kafka' connector.
func UpsertConnector(formats format.Set) connector.Connector {
	c := describe(formats, true)
	c.Name, c.Doc = "upsert-kafka", "Kafka topics, as a table in which each key has its latest value"
	c.Options = slices.Concat([]connector.Option{
		{Name: "key.format", Required: true, Doc: "the format of the records' keys, which hold the primary key"},
		{Name: "value.format", Required: true, Doc: "the format of the records' values"},
		{Name: "sink.buffer-flush.*", Ignored: true, Doc: "each batch already holds only the last change of a key"},
	}, c.Options)
	c.NewLookup = func(t connector.Table, probe connector.Probe) (connector.Lookup, error) {
		parsed, err := parseTable(formats, t, true)
		if err != nil {
			return nil, err
		}
		return newLookup(parsed, probe)
	}
	return c
}

func describe(formats format.Set, upsert bool) connector.Connector {
	return connector.Connector{
		Options: slices.Concat(sharedOptions(), clientOptions()),
		MoreOptions: func(given map[string]string) (all []connector.Option, err error) {
			for _, scope := range []string{"", "value.", "key."} {
				options, err := formats.Declare(given, scope)
				if err != nil {
					return all, err
				}
				all = append(all, options...)
			}
			return all, nil
		},
		Metadata: func(o connector.Options) []connector.Metadata {
			all := recordMetadata()
			f, _ := formats.Find(o.Text(valueScope(o) + "format")) // MoreOptions has refused an unknown one
			for _, m := range f.Metadata {
				all = append(all, connector.Metadata{Key: valuePrefix + m.Key, Type: m.Type})
			}
			return all
		},
		NewSource: func(t connector.Table, scan connector.Scan) (connector.Source, error) {
			parsed, err := parseTable(formats, t, upsert)
			if err != nil {
				return nil, err
			}
			return newSource(parsed, scan)
		},
		NewSink: func(t connector.Table, feed connector.Feed) (connector.Sink, error) {
			parsed, err := parseTable(formats, t, upsert)
			if err != nil {
				return nil, err
			}
			return newSink(parsed, feed)
		},
	}
}

func sharedOptions() []connector.Option {
	return []connector.Option{
		{Name: topicOption, Doc: "the topic, or several separated by ';'"},
		{Name: patternOption, Doc: "a regular expression that the whole name of each topic matches"},
		{Name: keyPrefixOption, Doc: "what the names of key columns begin with in the table, and not in the key"},
		{Name: includeOption, Default: "ALL", Choices: []string{"ALL", "EXCEPT_KEY"}, Doc: "whether the value holds the key's columns too"},
		{Name: bounded + ".mode", Default: unbounded, Choices: []string{unbounded, latestOffset, groupOffsets, byTimestamp, specificOffsets},
			Doc: "where reading ends"},
		{Name: bounded + ".timestamp-millis", Type: connector.IntOption, Doc: "the time to end before, in milliseconds since 1970"},
		{Name: bounded + ".specific-offsets", Doc: "the offsets to end before, as in 'partition:0,offset:42;partition:1,offset:300'"},
		{Name: discoveryOption, Type: connector.DurationOption, Default: "10 s", Doc: "how often to look for new topics and partitions; with 0, only at the start"},
		{Name: skipOption, Type: connector.BoolOption, Default: "false", Doc: "go on when unread records were deleted, or the topic was created again"},
		{Name: partitionerOption, Default: "default", Choices: []string{"default", "fixed", "round-robin"}, Doc: "how records are spread over partitions"},
		{Name: prefixOption, Default: "pawl", Doc: "what the job's transactional id begins with"},
		{Name: ledgerOption, Default: "_pawl_checkpoints", Doc: "the compacted topic that holds checkpoints and state"},
		{Name: "sink.delivery-guarantee", Aliases: []string{"sink.semantic"}, Choices: []string{"exactly-once", "at-least-once", "none"},
			Doc: "the least that is asked for; writing is always exactly once"},
		{Name: "sink.transaction-naming-strategy", Ignored: true, Doc: "a job has one transactional id"},
	}
}
