package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/store"
	"github.com/pawl-sql/pawl/internal/yt/server"
)

const (
	serveTokenVariable = "PAWL_SERVE_TOKEN"
	mostProxies        = 64
)

type serveFlags struct {
	store, token      string
	certFile, keyFile string
	listen            []string
	proxies           int
	memoryMiB         int32
}

func serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve --listen HOST:PORT",
		Short: "Stand in for a YTsaurus cluster, on the embedded store",
		Long: "Serve dynamic tables over the YTsaurus RPC protocol, for development and tests.\n" +
			"Every address is an RPC proxy, and also lists the proxies over HTTP, so it fits both 'proxy' and 'rpc-proxy'.",
		Example: "  pawl serve\n  pawl serve --listen 127.0.0.1:9013 --proxies 1 --store tables",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if len(f.listen) > 1 && !command.Flags().Changed("proxies") {
				f.proxies = len(f.listen)
			}
			return f.serve(command)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.listen, "listen", []string{"127.0.0.1:9013"}, "a proxy's `HOST:PORT`; repeat it to give each proxy its own")
	flags.IntVar(&f.proxies, "proxies", 3, "run `N` proxies; those with no --listen take free ports")
	flags.StringVar(&f.store, "store", engine.DefaultStore, "the embedded store's `DIR`")
	flags.StringVar(&f.token, "token", "", "require this `TOKEN`, which allows addresses beyond loopback (default $"+serveTokenVariable+")")
	flags.StringVar(&f.certFile, "tls-cert", "", "require TLS, with the certificate in this PEM `FILE`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the PEM `FILE` of the certificate's key")
	flags.Int32Var(&f.memoryMiB, "proxy-memory", server.DefaultProxyMemory>>20, "refuse writes while a proxy holds this many `MiB` of uncommitted rows")
	return command
}

func (f serveFlags) config() (server.Config, error) {
	config := server.Config{Listen: f.listen, Token: cmp.Or(f.token, os.Getenv(serveTokenVariable)), ProxyMemory: int64(f.memoryMiB) << 20}
	var host string
	for _, address := range f.listen {
		var err error
		if host, _, err = net.SplitHostPort(address); err != nil {
			return config, fmt.Errorf("--listen %s: write it as HOST:PORT", address)
		}
	}
	switch {
	case f.proxies < len(f.listen) || f.proxies > mostProxies:
		return config, fmt.Errorf("--proxies %d: it must be from %d to %d", f.proxies, len(f.listen), mostProxies)
	case f.memoryMiB < 1:
		return config, errors.New("--proxy-memory must be at least 1")
	case (f.certFile == "") != (f.keyFile == ""):
		return config, errors.New("--tls-cert and --tls-key go together")
	case f.certFile != "":
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return config, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	for len(config.Listen) < f.proxies {
		config.Listen = append(config.Listen, net.JoinHostPort(host, "0"))
	}
	return config, nil
}

func (f serveFlags) serve(command *cobra.Command) (err error) {
	config, err := f.config()
	if err != nil {
		return wrongUse{err}
	}
	ctx, stop := untilSignal()
	defer stop()
	db := store.New(f.store, vfs.Default)
	db.FavourWrites()
	defer func() { err = errors.Join(err, db.Close()) }()
	s, err := server.Listen(ctx, db, config)
	if errors.Is(err, server.ErrExposed) {
		return wrongUse{fmt.Errorf("%w; listen on 127.0.0.1, or give a token with --token or %s", err, serveTokenVariable)}
	} else if err != nil {
		return err
	}
	addresses := s.Addresses()
	announce(command, "listening", fmt.Sprintf("serving %s as 'proxy' = '%s'; RPC proxies: %s", f.store, addresses[0], strings.Join(addresses, ",")), "proxies", addresses)
	return s.Serve(ctx)
}
