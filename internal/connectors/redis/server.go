package redis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/tlsoptions"
	"github.com/pawl-sql/pawl/internal/refuse"
)

// leastSilence is how long a connection may go unanswered, however short 'timeout' is: a server
// answers nobody while it runs a batch's script.
const leastSilence = 5 * time.Second

// server is where a table is, and how to log in there.
type server struct {
	id        string
	addresses []string
	options   connector.Options
}

func newServer(o connector.Options) (server, error) {
	s := server{options: o}
	mode := o.Text(optMode)
	from := map[string]string{"single": optHost, "cluster": optClusterNodes, "sentinel": optSentinels}[mode]
	list := strings.TrimSpace(o.Text(from))
	switch {
	case list == "":
		return s, refuse.Option(from, "it is required when '%s' is '%s'", optMode, mode)
	case strings.ContainsAny(list, "@/"):
		return s, refuse.Option(from, "it takes no URL; the login goes in '%s' and '%s'", optUsername, optPassword)
	case mode == "sentinel" && o.Text(optMaster) == "":
		return s, refuse.Option(optMaster, "it is required when '%s' is 'sentinel'", optMode)
	case o.Int(optDatabase) < 0 || mode == "cluster" && o.Int(optDatabase) != 0:
		return s, refuse.Option(optDatabase, "it is a number from 0, and a cluster has only 0")
	case mode == "single" && strings.Count(list, ":") == 1:
		return s, refuse.Option(optHost, "the port goes in '%s'", optPort)
	case mode == "single":
		from, list = optPort, net.JoinHostPort(strings.Trim(list, "[]"), o.Text(optPort))
	}
	for _, address := range strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(",; \t\r\n", r) }) {
		host, port, _ := net.SplitHostPort(address)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return s, refuse.Option(from, "'%s' is not a host and a port", address)
		}
		s.addresses = append(s.addresses, address)
	}
	slices.Sort(s.addresses)
	place := strings.Join(s.addresses, ",")
	if mode == "sentinel" {
		place += "/" + o.Text(optMaster)
	}
	s.id = fmt.Sprintf("redis://%s/%d", place, o.Int(optDatabase))
	return s, tlsoptions.Check(o, o.Bool(optSSL), "set 'ssl' = 'true'")
}

func (s server) clustered() bool { return s.options.Text(optMode) == "cluster" }

// connect returns a client that reconnects by itself, and never repeats a command.
func (s server) connect() (valkey.Client, error) {
	o := s.options
	config := valkey.ClientOption{
		InitAddress: slices.Clone(s.addresses), SelectDB: int(o.Int(optDatabase)),
		Username: o.Text(optUsername), Password: o.Text(optPassword),
		Dialer: net.Dialer{Timeout: o.Duration(optTimeout)}, ConnWriteTimeout: max(o.Duration(optTimeout), leastSilence),
		ForceSingleClient: o.Text(optMode) == "single", PipelineMultiplex: -1,
		DisableCache: true, DisableRetry: true, ClientSetInfo: valkey.DisableClientSetInfo,
	}
	if o.Bool(optSSL) {
		var err error
		if config.TLSConfig, err = tlsoptions.Load(o); err != nil {
			return nil, err
		}
	}
	if o.Text(optMode) == "sentinel" {
		config.Sentinel = valkey.SentinelOption{
			MasterSet: o.Text(optMaster), Password: o.Text(optSentinelPassword), TLSConfig: config.TLSConfig, Dialer: config.Dialer,
		}
	}
	client, err := valkey.NewClient(config)
	if err == nil {
		return client, nil
	}
	if client != nil {
		client.Close()
	}
	if !o.Bool(optSSL) && errors.Is(err, io.EOF) || strings.Contains(err.Error(), "connection reset") {
		err = fmt.Errorf("%w (if the server expects TLS, set 'ssl' = 'true')", err)
	}
	return nil, s.explain(err)
}

// leaveReplica has the client dial again if err comes from a primary that has become a replica.
// Such a server keeps its connections, while the host's name moves to the new primary.
func (s server) leaveReplica(ctx context.Context, client valkey.Client, err error) {
	if s.options.Text(optMode) == "single" && strings.HasPrefix(err.Error(), "READONLY ") {
		client.Do(ctx, client.B().Quit().Build())
	}
}

// explain names the server in an error of the client's, and gives it its class.
func (s server) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	var reply *valkey.ValkeyError
	if !errors.As(err, &reply) {
		if err = fmt.Errorf("%s: %w", s.id, err); tlsoptions.Refused(err) || valkey.IsParseErr(err) {
			return err
		}
		return connector.Mark(err, connector.ErrTransient)
	}
	// A server repeats the arguments of a command that it does not know, a password among them.
	text, _, _ := strings.Cut(reply.Error(), ", with args beginning")
	err = fmt.Errorf("%s: %s", s.id, text)
	switch code, _, _ := strings.Cut(text, " "); code {
	case "LOADING", "BUSY", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "READONLY", "NOREPLICAS", "MISCONF", "OOM", "UNBLOCKED":
		return connector.Mark(err, connector.ErrTransient)
	case "WRONGPASS", "NOAUTH":
		return fmt.Errorf("%w; check '%s' and '%s'", err, optUsername, optPassword)
	case "MOVED", "ASK", "CROSSSLOT":
		if s.clustered() {
			return connector.Mark(err, connector.ErrTransient)
		}
		return s.notSingle()
	}
	if strings.Contains(text, "max number of clients") {
		return connector.Mark(err, connector.ErrTransient)
	}
	return err
}

func (s server) notSingle() error {
	return fmt.Errorf("%s is a node of a cluster; set '%s' = 'cluster' and '%s'", s.id, optMode, optClusterNodes)
}
