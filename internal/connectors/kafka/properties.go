package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/keystore"
	"github.com/pawl-sql/pawl/internal/refuse"
)

const (
	serversOption     = "properties.bootstrap.servers"
	groupOption       = "properties.group.id"
	resetOption       = "properties.auto.offset.reset"
	isolationOption   = "properties.isolation.level"
	compressionOption = "properties.compression.type"
	clientIDOption    = "properties.client.id"
	timeoutOption     = "properties.request.timeout.ms"
	protocolOption    = "properties.security.protocol"
	mechanismOption   = "properties.sasl.mechanism"
	jaasOption        = "properties.sasl.jaas.config"
	tokenOption       = "properties.sasl.oauthbearer.token.endpoint.url"
	hostCheckOption   = "properties.ssl.endpoint.identification.algorithm"
	trustStore        = "properties.ssl.truststore"
	keyStore          = "properties.ssl.keystore"
)

func clientOptions() []connector.Option {
	return []connector.Option{
		{Name: serversOption, Required: true, Doc: "some of the brokers, as host:port separated by commas"},
		{Name: groupOption, Doc: "the consumer group to start from, and to publish committed offsets under"},
		{Name: resetOption, Default: "earliest", Choices: []string{"earliest", "latest", "none"}, Doc: "where to start a partition for which the group has no offset"},
		{Name: isolationOption, Default: "read_committed", Choices: []string{"read_committed", "read_uncommitted"}, Doc: "whether to leave out open and aborted transactions"},
		{Name: compressionOption, Default: "none", Choices: []string{"none", "gzip", "snappy", "lz4", "zstd"}, Doc: "how written records are compressed"},
		{Name: clientIDOption, Default: "pawl", Doc: "the name that brokers log and apply quotas to"},
		{Name: timeoutOption, Type: connector.IntOption, Default: "10000", Doc: "how long to wait for a broker's answer"},
		{Name: protocolOption, Default: "PLAINTEXT", Choices: []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, Doc: "how to connect"},
		{Name: mechanismOption, Choices: []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"}, Doc: "how to log in"},
		{Name: jaasOption, Secret: true, Doc: `the login, as in '…PlainLoginModule required username="me" password="secret";'`},
		{Name: tokenOption, Doc: "for OAUTHBEARER, where to get a token: an issuer's https: address, or a file: that holds one"},
		{Name: hostCheckOption, Default: "https", Choices: []string{"https", ""}, Doc: "if empty, a broker's certificate need not name its host"},
		{Name: trustStore + ".location", Doc: "a PEM or PKCS #12 file of the authorities to trust"},
		{Name: trustStore + ".password", Secret: true, Doc: "the trust store's password"},
		{Name: trustStore + ".certificates", Doc: "the authorities to trust, as PEM text"},
		{Name: trustStore + ".type", Doc: "the trust store's type, which is in any case told by its content"},
		{Name: keyStore + ".location", Doc: "a PEM or PKCS #12 file of the client's key and certificate"},
		{Name: keyStore + ".password", Secret: true, Doc: "the key store's password"},
		{Name: keyStore + ".key", Secret: true, Doc: "the client's key, as PEM text"},
		{Name: keyStore + ".certificate.chain", Doc: "the client's certificate, as PEM text"},
		{Name: keyStore + ".type", Doc: "the key store's type, which is in any case told by its content"},
		{Name: "properties.transaction.timeout.ms", Ignored: true, Doc: "a transaction is open only while one batch is sent"},
		{Name: "properties.*", Ignored: true, Secret: true, Doc: "Pawl's Kafka client has no such setting"},
	}
}

// clientConfig is how to reach a cluster.
type clientConfig struct {
	options connector.Options
	servers []string
	timeout time.Duration
	login   sasl.Mechanism
}

func parseClient(o connector.Options) (c clientConfig, err error) {
	c = clientConfig{options: o, timeout: time.Duration(o.Int(timeoutOption)) * time.Millisecond}
	if c.timeout < time.Second || c.timeout > 15*time.Minute {
		return c, refuse.Option(timeoutOption, "it must be from 1000 to 900000")
	}
	for _, server := range splitList(o.Text(serversOption), ",") {
		if _, address, hasListener := strings.Cut(server, "://"); hasListener {
			server = address
		}
		host, port, _ := net.SplitHostPort(server)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.Contains(host, "@") {
			return c, refuse.Option(serversOption, "give each broker as host:port, with commas between them")
		}
		c.servers = append(c.servers, server)
	}
	if slices.Sort(c.servers); len(c.servers) == 0 {
		return c, refuse.Option(serversOption, "it is empty")
	}
	if strings.HasPrefix(o.Text(protocolOption), "SASL") {
		c.login, err = parseLogin(o, c.timeout)
	}
	return c, err
}

func parseLogin(o connector.Options, timeout time.Duration) (sasl.Mechanism, error) {
	fields := map[string]string{}
	pairs := regexp.MustCompile(`([\w.]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)`)
	for _, pair := range pairs.FindAllStringSubmatch(o.Text(jaasOption), -1) {
		value := pair[2]
		if value[0] == '"' || value[0] == '\'' {
			value = regexp.MustCompile(`\\(.)`).ReplaceAllString(value[1:len(value)-1], "$1")
		}
		fields[pair[1]] = value
	}
	if o.Text(mechanismOption) == "OAUTHBEARER" {
		return parseOAuth(o.Text(tokenOption), fields, timeout)
	}
	user, password := fields["username"], fields["password"]
	if user == "" || password == "" {
		return nil, refuse.Option(jaasOption, `SASL needs it to hold username="…" and password="…"`)
	}
	hashed := scram.Auth{User: user, Pass: password, IsToken: fields["tokenauth"] == "true"}
	switch o.Text(mechanismOption) {
	case "PLAIN":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return hashed.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return hashed.AsSha512Mechanism(), nil
	}
	return nil, refuse.Option(mechanismOption, "SASL needs it to be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
}

// security reads the key files, so it is called only on connecting.
func (c clientConfig) security() (options []kgo.Opt, err error) {
	o := c.options
	if c.login != nil {
		options = append(options, kgo.SASL(c.login))
	}
	if !strings.HasSuffix(o.Text(protocolOption), "SSL") {
		return options, nil
	}
	config, err := keystore.TLS(
		keystore.Store{Path: o.Text(trustStore + ".location"), Text: o.Text(trustStore + ".certificates"), Password: o.Text(trustStore + ".password")},
		keystore.Store{Path: o.Text(keyStore + ".location"), Text: o.Text(keyStore+".key") + o.Text(keyStore+".certificate.chain"), Password: o.Text(keyStore + ".password")})
	if err != nil {
		return nil, err
	}
	if o.Text(hostCheckOption) == "" {
		trustAnyHost(config)
	}
	return append(options, kgo.DialTLSConfig(config)), nil
}

// trustAnyHost still checks who signed a certificate, and no longer which host it names.
func trustAnyHost(config *tls.Config) {
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
		for _, c := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(c)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
