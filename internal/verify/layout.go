package verify

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/localpath"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/suggest"
)

// options are the inside of a WITH clause, in which ${NAME} is not yet replaced.
type options map[string]string

// value replaces ${NAME}. The planner reports a variable that is not set.
func (o options) value(name string) string {
	value, _ := plan.ExpandEnvironment(o[name], os.LookupEnv)
	return value
}

// without leaves out the options whose names match any of the patterns.
func (o options) without(patterns ...string) options {
	rest := maps.Clone(o)
	for _, pattern := range patterns {
		maps.DeleteFunc(rest, func(name, _ string) bool {
			matches, _ := path.Match(pattern, name)
			return matches
		})
	}
	return rest
}

// with sets options, given as names and plain values.
func (o options) with(pairs ...string) options {
	more := options{}
	maps.Copy(more, o)
	for pair := range slices.Chunk(pairs, 2) {
		more[pair[0]] = plan.EscapeEnvironment(pair[1])
	}
	return more
}

// layout is where a trial's tables are. It keeps the options that say how a system is reached
// and written, and replaces all that name a table.
type layout struct {
	// copies only grows. counts has a primary key.
	copies, counts options
	// place names all that is made, for people.
	place string
	// folder is a new folder on this machine, for the embedded store and any files.
	folder string
	// inHash is set if the counts are the fields of one hash, which only a lookup can read.
	inHash bool
	// exclusive is set if a frozen run that holds the store keeps all others out.
	exclusive bool
}

var layouts = map[string]func(o options, name, store string) (layout, error){
	"embedded": inStore, "filesystem": inFolder, "jdbc": inDatabase, "kafka": inTopics, "upsert-kafka": inTopics,
	"mongodb": inCollections, "redis": inKeys, "ytsaurus": inCypress,
}

func layOut(given options, name, store string) (layout, error) {
	kind := cmp.Or(given.value("connector"), "embedded")
	if layouts[kind] == nil {
		names := slices.Sorted(maps.Keys(layouts))
		return layout{}, &connector.OptionError{Name: "connector",
			Err: fmt.Errorf("%q is none of the sinks that promise exactly once, %s%s", kind, strings.Join(names, ", "), suggest.DidYouMean(kind, names))}
	}
	l, err := layouts[kind](given.without("lookup.*", "scan.*", "source.*"), name, store)
	l.folder = cmp.Or(l.folder, filepath.Join(os.TempDir(), name))
	return l, err
}

func inStore(o options, name, store string) (layout, error) {
	folder, err := folderAt(cmp.Or(store, os.TempDir()), name)
	o = o.without("consumer", "retention")
	return layout{copies: o, counts: o.without("partitions"), place: folder, folder: folder, exclusive: true}, err
}

// inFolder writes the counts as a changelog. Each folder is a store, so they go by outbox.
func inFolder(o options, name, _ string) (layout, error) {
	if o["path"] == "" {
		return layout{}, &connector.OptionError{Name: "path", Err: errors.New("it is required: a folder on the disk to verify")}
	}
	if _, err := plan.ExpandEnvironment(o["path"], os.LookupEnv); err != nil {
		return layout{}, &connector.OptionError{Name: "path", Err: err}
	}
	folder, err := folderAt(o.value("path"), name)
	format := o.value("format")
	o = o.without("moved-from", format+".*")
	if format != "csv" && format != "parquet" {
		format = "json"
	}
	return layout{
		copies: o.with("path", filepath.Join(folder, "copies"), "format", format),
		counts: o.with("path", filepath.Join(folder, "counts"), "format", "debezium-json"),
		place:  folder, folder: folder,
	}, err
}

// folderAt returns a folder on the disk of a path that may not exist. Readers of the path pass over its name.
func folderAt(path, name string) (string, error) {
	path, err := localpath.Absolute(path)
	if err != nil {
		return "", &connector.OptionError{Name: "path", Err: err}
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			break
		}
	}
	return filepath.Join(path, "_"+name), nil
}

var schemaAndDot = regexp.MustCompile("^(?:\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`|[^.\"`]+)\\.")

func inDatabase(o options, name, _ string) (layout, error) {
	name = schemaAndDot.FindString(o.value("table-name")) + name
	return layout{copies: o.with("table-name", name+"_copies"), counts: o.with("table-name", name+"_counts"), place: "the tables " + name + "_*"}, nil
}

func inCollections(o options, name, _ string) (layout, error) {
	return layout{copies: o.with("collection", name+"_copies"), counts: o.with("collection", name+"_counts"), place: "the collections " + name + "_*"}, nil
}

// inTopics writes JSON, because another format may leave its schemas in a registry.
func inTopics(o options, name, _ string) (layout, error) {
	o = o.without("topic-pattern", "format", o.value("format")+".*", "key.*", "value.*",
		"properties.group.id", "properties.auto.offset.reset", "properties.isolation.level").
		with("value.format", "json", "sink.checkpoint-topic", name+"_checkpoints")
	return layout{
		copies: o.with("connector", "kafka", "topic", name+"_copies"),
		counts: o.with("connector", "upsert-kafka", "topic", name+"_counts", "key.format", "json"),
		place:  "the topics " + name + "_*",
	}, nil
}

// inKeys stays under the user's prefix, which may be all that they may write. The braces keep a cluster's keys in one slot.
func inKeys(o options, name, _ string) (layout, error) {
	prefix := o.value("key-prefix") + "{" + name + "}:"
	o = o.without("stream", "key-prefix", "value.*", "ttl*", "set.if.absent")
	return layout{
		copies: o.with("command", "xadd", "stream", prefix+"copies"),
		counts: o.with("command", "hset", "key-prefix", prefix+"counts"),
		place:  "the keys " + prefix + "*", inHash: true,
	}, nil
}

func inCypress(o options, name, _ string) (layout, error) {
	folder := "//tmp/" + name
	if beside := o.value("path"); beside != "" {
		folder = beside[:strings.LastIndexByte(beside, '/')+1] + name
	}
	o = o.without("consumer", "schema", "custom-attributes").with("checkpoint-path", folder)
	return layout{copies: o.with("path", folder+"/copies"), counts: o.without("partitions").with("path", folder+"/counts"), place: folder}, nil
}
