// Package ytsaurus reads, looks up and writes the dynamic tables of YTsaurus. A batch is one
// tablet transaction, which the coordinator begins on one RPC proxy and every worker writes
// into through that proxy.
package ytsaurus

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/types"
	"github.com/pawl-sql/pawl/internal/yt/client"
)

const connectorName = "ytsaurus"

// Connector returns the connector. Its tables share what they learn of a cluster's proxies.
func Connector() connector.Connector {
	r := &registry{clusters: map[access]*cluster{}}
	return connector.Connector{
		Name:    connectorName,
		Doc:     "Queues and sorted dynamic tables of YTsaurus.",
		Options: options(),
		Metadata: func(connector.Options) []connector.Metadata {
			return []connector.Metadata{
				{Key: partitionMetadata, Type: types.Of(types.Int), Writable: true},
				{Key: offsetMetadata, Type: types.Of(types.BigInt).Required()},
			}
		},
		Deliveries: []connector.Delivery{connector.AtLeastOnce, connector.Idempotent},
		NewSource:  r.newSource,
		NewLookup:  r.newLookup,
		NewSink:    r.newSink,
	}
}

// access is the options that say how a cluster is reached.
type access struct {
	proxy, role, addresses, token, caFile, codec string
	tls                                          bool
}

type cluster struct {
	*client.Cluster
	// name is how the options spell the cluster.
	name string
	pace pace
}

type registry struct {
	mu       sync.Mutex
	clusters map[access]*cluster
}

func (r *registry) cluster(o connector.Options) (*cluster, error) {
	a := access{
		proxy: strings.TrimSpace(o.Text(proxyOption)), role: o.Text(roleOption), addresses: o.Text(rpcProxyOption),
		token:  strings.TrimSpace(cmp.Or(o.Text(tokenOption), os.Getenv("YT_TOKEN"))),
		caFile: o.Text(caOption), codec: o.Text(compressionOption), tls: o.Bool(tlsOption),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clusters[a] == nil {
		config, err := a.config()
		if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(strings.TrimPrefix(strings.TrimRight(a.proxy, "/"), "http://"), "https://")
		r.clusters[a] = &cluster{Cluster: client.NewCluster(config), name: cmp.Or(name, strings.Join(config.Addresses, ","))}
	}
	return r.clusters[a], nil
}

func (a access) config() (client.Config, error) {
	config := client.Config{Proxy: a.proxy, Role: a.role, Token: a.token, Codec: codecs[a.codec]}
	config.Addresses = strings.FieldsFunc(a.addresses, func(r rune) bool { return strings.ContainsRune(",; \t\r\n", r) })
	slices.Sort(config.Addresses)
	for _, address := range config.Addresses {
		if _, _, err := net.SplitHostPort(address); err != nil || strings.Contains(address, "/") {
			return config, refuse.Option(rpcProxyOption, "'%s' is not HOST:PORT", address)
		}
	}
	switch {
	case a.proxy == "" && len(config.Addresses) == 0:
		return config, refuse.Option(proxyOption, "it is required, unless '%s' lists the RPC proxies", rpcProxyOption)
	case strings.Contains(a.proxy, "@"):
		return config, refuse.Option(proxyOption, "it takes no user or password; give a '%s'", tokenOption)
	case a.tls || a.caFile != "":
		config.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if a.caFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(a.caFile)
	if config.TLS.RootCAs = x509.NewCertPool(); err == nil && !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
		err = errors.New("the file holds no certificate in PEM form")
	}
	if err != nil {
		return config, &connector.OptionError{Name: caOption, Err: err}
	}
	return config, nil
}
