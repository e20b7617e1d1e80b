// Package filesystem reads files and folders, and writes folders exactly once.
package filesystem

import (
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/format/parquet"
	"github.com/pawl-sql/pawl/internal/localpath"
)

const (
	pathOption        = "path"
	formatOption      = "format"
	movedOption       = "moved-from"
	defaultNameOption = "partition.default-name"
	monitorOption     = "source.monitor-interval"
	patternOption     = "source.path.regex-pattern"
	changedOption     = "source.changed-files"
	lastLineOption    = "source.last-line.timeout"
	fileSizeOption    = "sink.rolling-policy.file-size"
	rolloverOption    = "sink.rolling-policy.rollover-interval"
	inactivityOption  = "sink.rolling-policy.inactivity-interval"
)

// Connector returns the 'filesystem' connector.
func Connector(formats format.Set) connector.Connector { return onDisk(disk{vfs.Default}, formats) }

func onDisk(output disk, formats format.Set) connector.Connector {
	formats = append(slices.Clip(formats), parquet.Format()) // which only files can have
	return connector.Connector{
		Name:        "filesystem",
		Doc:         "files on a local or mounted disk",
		Options:     options(),
		MoreOptions: func(given map[string]string) ([]connector.Option, error) { return formats.Declare(given, "") },
		Metadata: func(o connector.Options) []connector.Metadata {
			f, _ := formats.Find(o.Text(formatOption)) // MoreOptions has refused an unknown one
			return slices.Concat(fileMetadata(), f.Metadata)
		},
		NewSource: func(t connector.Table, scan connector.Scan) (connector.Source, error) {
			return newSource(formats, t, scan)
		},
		NewSink: func(t connector.Table, _ connector.Feed) (connector.Sink, error) {
			return newSink(output, formats, t)
		},
		LookupByScan: true,
	}
}

func options() []connector.Option {
	const noPartitionCommit = "partitions are not announced, and no _SUCCESS file is written; a file that is visible is whole"
	return []connector.Option{
		{Name: pathOption, Required: true, Doc: "the file or folder to read, or the folder to write"},
		{Name: formatOption, Required: true, Doc: "the format of the files"},
		{Name: movedOption, Doc: "the path that the table had when its job first ran, so that the job keeps its position after a move"},
		{Name: defaultNameOption, Default: "__DEFAULT_PARTITION__", Doc: "what a partition's folder is called when its value is NULL or empty"},
		{Name: monitorOption, Type: connector.DurationOption, Doc: "how often to look for new files and lines; without it the job ends once it has read what is there"},
		{Name: patternOption, Doc: "read only the files whose whole absolute path matches this regular expression"},
		{Name: changedOption, Default: "fail", Choices: []string{"fail", "reread"},
			Doc: "what to do about a file that was rewritten, or deleted when partly read: stop, or take what is there now as a new file"},
		{Name: lastLineOption, Type: connector.DurationOption,
			Doc: "how long a file must be unchanged before a last line with no line end counts as whole; by default 500 ms, or 1 min in a monitored folder"},
		{Name: fileSizeOption, Type: connector.SizeOption, Default: "128 mb", Doc: "the size at which a file becomes visible and the next begins"},
		{Name: rolloverOption, Type: connector.DurationOption, Default: "10 s", Doc: "the longest that committed rows stay hidden"},
		{Name: inactivityOption, Type: connector.DurationOption, Default: "30 min", Doc: "how long a file may go without new rows before it becomes visible"},

		{Name: "sink.rolling-policy.check-interval", Ignored: true, Doc: "each file rolls by a timer of its own"},
		{Name: "auto-compaction", Ignored: true, Doc: "small batches already share a file"},
		{Name: "compaction.*", Ignored: true, Doc: "small batches already share a file"},
		{Name: "sink.partition-commit.*", Ignored: true, Doc: noPartitionCommit},
		{Name: "partition.time-extractor.*", Ignored: true, Doc: noPartitionCommit},
		{Name: "sink.shuffle-by-partition.enable", Ignored: true, Doc: "workers already share a partition's file"},
		{Name: "sink.parallelism", Ignored: true, Doc: "every worker writes"},
		{Name: "source.report-statistics", Ignored: true, Doc: "the planner uses no statistics"},
	}
}

const mustBeShared = "a worker on another machine needs the same files under the same absolute path"

// location is where a table's files are, and what checkpoints call them.
type location struct{ root, id string }

func locationOf(options connector.Options) (location, error) {
	root, err := localpath.Absolute(options.Text(pathOption))
	if err != nil {
		return location{}, &connector.OptionError{Name: pathOption, Err: err}
	}
	first := root
	if options.Has(movedOption) {
		if first, err = localpath.Absolute(options.Text(movedOption)); err != nil {
			return location{}, &connector.OptionError{Name: movedOption, Err: err}
		}
	}
	return location{root, pathID(first)}, nil
}

// parseTable reads what a source and a sink have in common.
func parseTable(formats format.Set, t connector.Table) (at location, f format.Format, p partitioning, err error) {
	if at, err = locationOf(t.Options); err != nil {
		return at, f, p, err
	}
	if f, err = formats.Find(t.Options.Text(formatOption)); err != nil {
		return at, f, p, &connector.OptionError{Name: formatOption, Err: err}
	}
	p, err = newPartitioning(t)
	return at, f, p, err
}

func pathID(root string) string { return "file://" + filepath.ToSlash(root) }
