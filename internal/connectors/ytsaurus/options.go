package ytsaurus

import (
	"maps"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/yt/rpc"
	"github.com/pawl-sql/pawl/internal/yt/wire"
	"github.com/pawl-sql/pawl/internal/yt/yson"
)

const (
	proxyOption       = "proxy"
	roleOption        = "proxy-role"
	rpcProxyOption    = "rpc-proxy"
	pathOption        = "path"
	tokenOption       = "token"
	tlsOption         = "tls"
	caOption          = "tls.ca-file"
	compressionOption = "compression"
	consumerOption    = "consumer"
	skipOption        = "scan.skip-missing"
	partitionsOption  = "partitions"
	checkpointOption  = "checkpoint-path"
	schemaOption      = "schema"
	bundleOption      = "tablet-cell-bundle"
	mediumOption      = "primary-medium"
	layoutOption      = "optimize-for"
	attributesOption  = "custom-attributes"

	partitionMetadata = "partition"
	offsetMetadata    = "offset"

	maxPartitions = 1024
)

var ownOptions = []connector.Option{
	{Name: pathOption, Required: true, Doc: "the table's path, such as //home/shop/orders"},
	{Name: proxyOption, Doc: "the cluster's HTTP proxy, which lists its RPC proxies"},
	{Name: roleOption, Doc: "the role of the RPC proxies to use"},
	{Name: rpcProxyOption, Doc: "RPC proxies as HOST:PORT, separated by commas, in place of discovery"},
	{Name: tokenOption, Secret: true, Doc: "the user's token; by default YT_TOKEN"},
	{Name: tlsOption, Type: connector.BoolOption, Default: "false", Doc: "require TLS"},
	{Name: caOption, Doc: "a PEM file of the authorities to trust, in place of the machine's; it implies 'tls'"},
	{Name: compressionOption, Default: "none", Choices: []string{"none", "lz4", "snappy", "zstd", "zlib"}, Doc: "the codec of requests and replies"},
	{Name: consumerOption, Doc: "the path of a consumer that keeps the job's position in a queue; a missing one is created and registered"},
	{Name: skipOption, Type: connector.BoolOption, Default: "false", Doc: "go on when unread rows were trimmed, or the table was removed and created again"},
	{Name: partitionsOption, Type: connector.IntOption, Default: "1", Doc: "the number of tablets of an ordered table that a sink creates"},
	{Name: checkpointOption, Default: "//home/pawl", Doc: "the folder of the tables that hold checkpoints and state"},
	{Name: bundleOption, Doc: "the tablet cell bundle of the tables that Pawl creates"},
	{Name: mediumOption, Doc: "the medium of the tables that Pawl creates"},
	{Name: layoutOption, Choices: []string{"lookup", "scan"}, Doc: "the chunk layout of a table that a sink creates"},
	{Name: schemaOption, Doc: "the schema of a table that a sink creates, in YSON; by default it follows the DDL"},
	{Name: attributesOption, Doc: "more attributes of a table that a sink creates, as a YSON map"},
}

// options adds those of the Flink connector of YTsaurus that have no work to do here.
func options() []connector.Option {
	all := slices.Clone(ownOptions)
	ignore := func(why string, names ...string) {
		for _, name := range names {
			all = append(all, connector.Option{Name: name, Ignored: true, Doc: why})
		}
	}
	ignore("the token comes from 'token' or YT_TOKEN, and tells the user", "credentials-source", "username")
	ignore("rows travel in the cluster's own format", "format", "timestamp-format", "yson.*")
	ignore("each batch is one atomic transaction, which Pawl sizes and retries", "commit-transaction-period", "flush-modification-period",
		"transaction-timeout", "transaction-atomicity", "rows-in-transaction-limit", "rows-in-modification-limit", "retry-strategy")
	ignore("Pawl chooses the method by the join's keys", "lookup-method")
	ignore("Pawl mounts a table when it creates it, and never changes one that exists", "eager-initialization", "mount-mode",
		"enable-dynamic-store-read", "reshard.*")
	return all
}

// placement returns the attributes that say where a new table lives.
func placement(o connector.Options) yson.Map {
	attributes := yson.Map{}
	if o.Has(bundleOption) {
		attributes["tablet_cell_bundle"] = o.Text(bundleOption)
	}
	if o.Has(mediumOption) {
		attributes["primary_medium"] = strings.ToLower(o.Text(mediumOption))
	}
	return attributes
}

// sinkAttributes returns the attributes that the options give a sink's new table.
func sinkAttributes(o connector.Options) (yson.Map, error) {
	attributes := placement(o)
	if o.Has(layoutOption) {
		attributes["optimize_for"] = o.Text(layoutOption)
	}
	if o.Has(schemaOption) {
		schema, err := yson.Parse([]byte(o.Text(schemaOption)))
		if err == nil {
			_, err = wire.ParseSchema(schema)
		}
		if attributes["schema"] = schema; err != nil {
			return nil, &connector.OptionError{Name: schemaOption, Err: err}
		}
	}
	if o.Has(attributesOption) {
		parsed, err := yson.Parse([]byte(o.Text(attributesOption)))
		custom, ok := parsed.(yson.Map)
		if err != nil || !ok {
			return nil, refuse.Option(attributesOption, "it is not a YSON map such as {max_data_ttl=86400000}")
		}
		maps.Copy(attributes, custom)
	}
	return attributes, nil
}

var codecs = map[string]rpc.Codec{"none": rpc.None, "lz4": rpc.LZ4, "snappy": rpc.Snappy, "zstd": rpc.Zstd, "zlib": rpc.Zlib}
