package kafka

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format/builtin"
	"github.com/pawl-sql/pawl/internal/testserver"
)

func (p Topic) addScramUser(name string, mechanism int8, h func() hash.Hash) {
	const iterations = 4096
	salt := []byte("some salt")
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	request.Upsertions = append(request.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		Name: name, Mechanism: mechanism, Iterations: iterations, Salt: salt,
		SaltedPassword: must(pbkdf2.Key(h, testserver.KafkaPassword, salt, iterations, h().Size())),
	})
	check(p.t, answer(must(request.RequestWith(p.t.Context(), p.client)).Results[0].ErrorCode, nil))
}

func TestSecurity(t *testing.T) {
	broker, p := Broker(t), NewTopic(t, 1)
	p.addScramUser("small", 1, sha256.New)
	p.addScramUser("large", 2, sha512.New)
	file := func(name string, data []byte) string {
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, data, 0o600))
		return path
	}
	pair := must(tls.LoadX509KeyPair(broker.Certificate, broker.Key))
	trusted := file("trust.p12", must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{pair.Leaf}, "hunter2")))
	keys := file("keys.p12", must(pkcs12.Modern.Encode(pair.PrivateKey, pair.Leaf, nil, "hunter2")))
	oneLine := strings.ReplaceAll(string(must(os.ReadFile(broker.Certificate))), "\n", " ")
	login := func(mechanism, user, password string, more ...string) []string {
		return append([]string{serversOption, broker.Secure, protocolOption, "SASL_SSL", trustStore + ".location", broker.Certificate, mechanismOption, mechanism,
			jaasOption, fmt.Sprintf("org.apache.flink.kafka.shaded.LoginModule required username=%q\n password = %q;", user, password)}, more...)
	}
	good := func(more ...string) []string { return login("PLAIN", "plain", testserver.KafkaPassword, more...) }
	mutual := func(more ...string) []string {
		return append([]string{serversOption, broker.Mutual, protocolOption, "SSL", trustStore + ".certificates", oneLine}, more...)
	}
	byName := strings.Replace(broker.Secure, "127.0.0.1", "localhost", 1)

	rows := 0
	for _, options := range [][]string{
		good(), good(serversOption, byName, hostCheckOption, ""), good(trustStore+".location", trusted, trustStore+".password", "hunter2"),
		login("SCRAM-SHA-256", "small", testserver.KafkaPassword), login("SCRAM-SHA-512", "large", testserver.KafkaPassword),
		mutual(keyStore+".location", broker.Key), mutual(keyStore+".location", keys, keyStore+".password", "hunter2"),
	} {
		f := p.plain(idAndName).with(options...)
		f.insert(numbered(1))
		rows++
		shows(t, f.rows(), slices.Repeat([]string{`0 "n"`}, rows)...)
	}

	for _, c := range []struct {
		says    string
		lasting bool
		options []string
	}{
		{"SASL_AUTHENTICATION_FAILED", true, login("PLAIN", "plain", "hunter2")},
		{"SASL_AUTHENTICATION_FAILED", true, login("SCRAM-SHA-256", "small", "hunter2")},
		{"unknown authority", true, good(trustStore+".location", "-")},
		{"unknown authority", true, good(trustStore+".location", "-", hostCheckOption, "")},
		{"localhost", true, good(serversOption, byName)},
		{"password incorrect", true, good(trustStore+".location", trusted)},
		{"keytool", true, good(trustStore+".location", file("old.jks", []byte("\xfe\xed\xfe\xed")))},
		{"TLS", false, []string{serversOption, broker.Secure}},
		{"connection refused", false, []string{serversOption, testserver.RefusingAddress(t)}},
	} {
		_, _, err := p.plain(idAndName).with(c.options...).reader(nil).Next()
		failsWith(t, err, c.says)
		if errors.Is(err, connector.ErrTransient) == c.lasting || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v has the wrong class, or shows a secret", err)
		}
	}
}

func TestBadOptions(t *testing.T) {
	base := fixture{connector: Connector(builtin.Formats()), table: connector.Table{Columns: idAndName}}.with(topicOption, "t", serversOption, "127.0.0.1:1", "format", "json")
	for says, options := range map[string][]string{
		"'topic-pattern'":       {topicOption, "-"},
		"separate topics":       {topicOption, "a,b"},
		"host:port":             {serversOption, "broker"},
		"'value.format'":        {"value.format", "json"},
		`did you mean "id"`:     {"key.format", "json", keyFieldsOption, "ID"},
		"need each other":       {keyFieldsOption, "id"},
		"plain rows":            {"key.format", "debezium-json", keyFieldsOption, "id"},
		"EXCEPT_KEY":            {"key.format", "json", keyFieldsOption, "id", keyPrefixOption, "i"},
		"one physical column":   {"format", "raw"},
		groupOption:             {startup + ".mode", groupOffsets},
		"timestamp-millis":      {bounded + ".mode", byTimestamp},
		"partition:0,offset:42": {startup + ".mode", specificOffsets, startup + ".specific-offsets", "partition:0,offset:4x"},
		"https://host/token":    {protocolOption, "SASL_SSL", mechanismOption, "OAUTHBEARER"},
		"clientId=":             {protocolOption, "SASL_SSL", mechanismOption, "OAUTHBEARER", tokenOption, "https://127.0.0.1:1/token"},
		"username=":             {protocolOption, "SASL_SSL", mechanismOption, "PLAIN"},
	} {
		_, err := base.connector.NewSource(base.with(options...).declared(), base.scan(false))
		failsWith(t, err, says)
	}
}
