package ytsaurus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/yt/bus"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/rpc"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

// descriptionLife is how long workers go by a table's schema and tablets without asking again.
const descriptionLife = 5 * time.Second

// table is a declared table.
type table struct {
	connector.Table
	path    string
	cluster *cluster
	client  *client.Client

	mu          sync.Mutex
	description client.Table
	described   time.Time
}

func (r *registry) bind(declared connector.Table) (*table, error) {
	for _, name := range []string{pathOption, consumerOption, checkpointOption} {
		if path := declared.Options.Text(name); declared.Options.Has(name) && !plainPath(path) {
			return nil, refuse.Option(name, "'%s' is not a plain path such as //home/shop/orders", path)
		}
	}
	if n := declared.Options.Int(partitionsOption); n < 1 || n > maxPartitions {
		return nil, refuse.Option(partitionsOption, "a table has 1 to %d tablets", maxPartitions)
	}
	c, err := r.cluster(declared.Options)
	if err != nil {
		return nil, err
	}
	return &table{Table: declared, path: declared.Options.Text(pathOption), cluster: c, client: c.NewClient()}, nil
}

// plainPath refuses the characters that mean something in a rich path or would end one in a query.
func plainPath(path string) bool {
	names, rooted := strings.CutPrefix(path, "//")
	return rooted && !strings.Contains("/"+names+"/", "//") && !strings.ContainsAny(names, `[]{}<>@&*\`) && !strings.ContainsFunc(names, unicode.IsControl)
}

// ID leaves out the cluster, so that a job keeps its name and position when proxies change.
// An offset tells the table that it belongs to by its id.
func (t *table) ID() string { return connectorName + ":" + t.path }

func (t *table) Close() error { return t.client.Close() }

func (t *table) home() home {
	return home{t.cluster, t.Options.Text(checkpointOption), placement(t.Options)}
}

func (t *table) describe(ctx context.Context, maxAge time.Duration) (client.Table, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.described) >= maxAge {
		description, err := t.client.Describe(ctx, t.path)
		if rpc.Has(err, rpc.ResolveError) {
			return description, fmt.Errorf("no such table; create it, or correct '%s': %w", pathOption, err)
		} else if err != nil {
			return description, err
		}
		t.description, t.described = description, time.Now()
	}
	return t.description, nil
}

// confirm asks the master whether a description still holds. It comes from a proxy's cache, which
// may be older than that of the proxy asked before.
func (t *table) confirm(ctx context.Context, description client.Table) error {
	for attribute, described := range map[string]any{"id": description.ID, "tablet_count": description.Tablets} {
		value, err := t.client.Get(ctx, t.path+"/@"+attribute)
		if err != nil {
			return err
		}
		if fmt.Sprint(value) != fmt.Sprint(described) {
			return rpc.Errorf(rpc.TableMountInfoNotReady, "its %s is %v, and the proxy still has %v", attribute, value, described)
		}
	}
	return nil
}

// fail names the table in an error, and gives it its class.
func (t *table) fail(err error) error {
	if err == nil {
		return nil
	}
	return classify(fmt.Errorf("%s: %w", t.path, err))
}

func classify(err error) error {
	switch {
	case client.TooLarge(err):
		return connector.Mark(err, connector.ErrTooLarge)
	case client.Transient(err):
		return connector.Mark(err, connector.ErrTransient)
	case rpc.Has(err, rpc.AuthenticationError, rpc.InvalidCredentials, rpc.SecurityAuthenticationError):
		return fmt.Errorf("%w; check '%s' or YT_TOKEN", err, tokenOption)
	case errors.Is(err, bus.ErrEncryption):
		return fmt.Errorf("%w; check '%s' and '%s'", err, tlsOption, caOption)
	case errors.Is(err, bus.ErrNotBus):
		return fmt.Errorf("%w; an HTTP proxy goes in '%s', and RPC proxies in '%s'", err, proxyOption, rpcProxyOption)
	}
	return err
}

// quoteNames spells columns for a query.
func quoteNames(names []string) (string, error) {
	for _, name := range names {
		if strings.ContainsAny(name, "[]") {
			return "", fmt.Errorf("a query cannot name the column %q, because of its bracket", name)
		}
	}
	return "[" + strings.Join(names, "], [") + "]", nil
}

// appendTuple spells values for a query.
func appendTuple(dst []byte, values []wire.Value) []byte {
	dst = append(dst, '(')
	for i, v := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = v.AppendText(dst)
	}
	return append(dst, ')')
}
