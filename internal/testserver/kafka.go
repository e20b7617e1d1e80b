package testserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Broker is a cluster of one Kafka node in KRaft mode. Address is its plain listener.
type Broker struct {
	*Server
	// Relay is a second plain listener. A client that starts from it sends all through it.
	Relay *Relay
	// Secure takes SASL over TLS. The user "plain" has the password KafkaPassword, and an
	// OAuth token needs no signature.
	Secure string
	// Mutual takes TLS from a client that has the broker's own key.
	Mutual string
	// Certificate is a PEM file, and Key one that also holds the private key. They name 127.0.0.1.
	Certificate, Key string
}

// KafkaPassword has characters that need quoting.
const KafkaPassword = `s3cret; "x`

const (
	kafkaPlain = iota
	kafkaRelayed
	kafkaSecure
	kafkaMutual
	kafkaController
	kafkaPorts
)

// Kafka returns a function that starts a small broker when it is first called, as Lazy does.
func Kafka() func(testing.TB) *Broker {
	b := &Broker{}
	start := Lazy(b.spec(quickStart...))
	return func(t testing.TB) *Broker {
		t.Helper()
		start(t)
		return b
	}
}

// LaunchKafka starts a broker for a benchmark, with the JVM's optimising compiler.
func LaunchKafka() (*Broker, error) {
	b := &Broker{}
	_, err := Launch(b.spec("-Xmx1g"))
	return b, err
}

var quickStart = []string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

func (b *Broker) spec(flags ...string) Spec {
	return Spec{
		Name: "kafka", Program: "java", Conda: []string{"openjdk=21"}, Maven: []string{"org.apache.kafka:kafka_2.13:4.1.1"}, Ports: kafkaPorts,
		Setup:   b.setUp,
		Command: func(s *Server) []string { return java(s, flags, "kafka.Kafka", "server.properties") },
		Ready:   pingKafka,
	}
}

func java(s *Server, flags []string, args ...string) []string {
	return slices.Concat([]string{s.Program("java"), "-cp", s.ClassPath}, flags, args)
}

const kafkaSettings = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[5]s
listeners=PLAIN://%[1]s,RELAYED://%[2]s,SECURE://%[3]s,MUTUAL://%[4]s,CONTROLLER://%[5]s
advertised.listeners=PLAIN://%[1]s,RELAYED://%[6]s,SECURE://%[3]s,MUTUAL://%[4]s
listener.security.protocol.map=PLAIN:PLAINTEXT,RELAYED:PLAINTEXT,SECURE:SASL_SSL,MUTUAL:SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAIN
controller.listener.names=CONTROLLER
log.dirs=data
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_plain='%[7]s';
listener.name.secure.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
listener.name.mutual.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.keystore.location=key.pem
ssl.truststore.type=PEM
ssl.truststore.location=certificate.pem
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
log.cleaner.dedupe.buffer.size=8388608
log.cleaner.backoff.ms=200
log.segment.delete.delay.ms=1000
log.initial.task.delay.ms=1000
log.index.size.max.bytes=262144
broker.heartbeat.interval.ms=300
broker.session.timeout.ms=6000
`

func (b *Broker) setUp(s *Server) (err error) {
	at := func(port int) string { return "127.0.0.1:" + strconv.Itoa(s.Ports[port]) }
	b.Server, b.Secure, b.Mutual = s, at(kafkaSecure), at(kafkaMutual)
	b.Certificate, b.Key = filepath.Join(s.Folder, "certificate.pem"), filepath.Join(s.Folder, "key.pem")
	if b.Relay, err = NewRelay(Framing{Read: readKafka, Answers: sameCorrelation}, at(kafkaRelayed)); err != nil {
		return err
	}
	certificate, key, err := selfSigned()
	if err != nil {
		return err
	}
	settings := fmt.Sprintf(kafkaSettings, at(kafkaPlain), at(kafkaRelayed), b.Secure, b.Mutual, at(kafkaController), b.Relay.Address(), KafkaPassword)
	return errors.Join(
		s.WriteFile("server.properties", settings), s.WriteFile("certificate.pem", certificate), s.WriteFile("key.pem", key+certificate),
		s.Run(java(s, quickStart, "kafka.tools.StorageTool", "format", "--cluster-id", "cGF3bC10ZXN0LWNsdXN0ZQ", "--config", "server.properties")...))
}

func pingKafka(s *Server) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Address()))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return client.Ping(ctx)
}

func readKafka(in *bufio.Reader) ([]byte, error) {
	size, err := in.Peek(4)
	if err != nil {
		return nil, err
	}
	message := make([]byte, 4+binary.BigEndian.Uint32(size))
	_, err = io.ReadFull(in, message)
	return message, err
}

func sameCorrelation(request, reply []byte) bool { return bytes.Equal(request[8:12], reply[4:8]) }
