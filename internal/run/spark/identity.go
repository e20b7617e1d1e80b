package spark

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"net"
	"time"
)

// identity is a key pair that one process makes for one Spark application. Processes learn each
// other's public keys through Spark, and then speak TLS: so no secret passes through Spark.
type identity struct {
	key         string
	certificate tls.Certificate
}

func newIdentity() (identity, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return identity{}, err
	}
	var blank x509.Certificate
	signed, err := x509.CreateCertificate(rand.Reader, &blank, &blank, public, private)
	return identity{hex.EncodeToString(public), tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}}, err
}

// config takes any certificate: what counts is the key in it, which the handshake proves.
func (id identity) config() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{id.certificate}, SessionTicketsDisabled: true,
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
	}
}

func peerKey(state tls.ConnectionState) string {
	key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	return hex.EncodeToString(key)
}

// dial connects to the process that has the given key.
func (id identity) dial(ctx context.Context, address, key string) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: longestSilence}, Config: id.config()}
	dialer.Config.VerifyConnection = func(state tls.ConnectionState) error {
		if peerKey(state) != key {
			return errors.New("another process answers there")
		}
		return nil
	}
	return dialer.DialContext(ctx, "tcp", address)
}

// lobby holds those who have connected until Spark vouches for their keys. Nothing is read from
// them or sent to them before, and those that nobody asks for are dropped.
type lobby struct {
	listener net.Listener
	arrivals meetings[string, net.Conn]
}

// openLobby listens until ctx ends.
func openLobby(ctx context.Context, id identity, address string) (*lobby, error) {
	listener, err := tls.Listen("tcp", address, id.config())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	l := &lobby{listener: listener}
	go acceptAll(listener, func(conn net.Conn) {
		ctx, cancel := context.WithTimeout(ctx, longestSilence)
		defer cancel()
		secure := conn.(*tls.Conn)
		if secure.HandshakeContext(ctx) != nil || !l.arrivals.give(ctx, peerKey(secure.ConnectionState()), conn) {
			conn.Close()
		}
	})
	return l, nil
}

// admit returns the connection of the process that has the given key.
func (l *lobby) admit(ctx context.Context, key string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	return l.arrivals.take(ctx, key)
}

// acceptAll serves each connection on a goroutine, until the listener is closed.
func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		switch conn, err := listener.Accept(); {
		case err == nil:
			go serve(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(100 * time.Millisecond) // out of files, which may pass
		}
	}
}
