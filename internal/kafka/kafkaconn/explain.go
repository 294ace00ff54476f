// Package kafkaconn turns connection settings into Kafka client options, and Kafka's failures into a cause and a fix.
// It also retries while Kafka does not answer.
package kafkaconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// advice is what a user can do about an error.
type advice struct {
	words     string
	permanent bool
}

// advisedError is an error that already tells the user what to do.
type advisedError struct {
	advice
	cause error
}

func (e *advisedError) Error() string {
	if e.words == "" {
		return e.cause.Error()
	}
	return fmt.Sprintf("%s (%v)", e.words, e.cause)
}

func (e *advisedError) Unwrap() error { return e.cause }

// Refusal marks err, which already names its fix, as Permanent.
func Refusal(err error) error { return &advisedError{advice{permanent: true}, err} }

// Permanent reports whether waiting will not cure err: it is a matter of authentication, authorization,
// certificates or compression, or a Refusal.
func Permanent(err error) bool {
	if advised, ok := errors.AsType[*advisedError](err); ok {
		return advised.permanent
	}
	return err != nil && adviceFor(err).permanent
}

// Explain wraps a Kafka error with what was being done and, where it is known, the cause and the fix.
// It returns nil for nil.
func Explain(err error, doing string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, advise(err))
}

func advise(err error) error {
	if _, ok := errors.AsType[*advisedError](err); ok {
		return err
	}
	if found := adviceFor(err); found.words != "" {
		return &advisedError{found, err}
	}
	return err
}

const (
	wrongCredentials = "Kafka refused the credentials: check --kafka-sasl, and the user and password or the token"
	missingSASL      = "the broker wants authentication: set --kafka-sasl, with a user and password or a token"
	otherCodec       = "set --kafka-compression to none, or to a codec that it takes"
	seeACLs          = "; docs/acls.md lists the rights needed"
)

var brokerAdvice = []struct {
	code *kerr.Error
	advice
}{
	{kerr.SaslAuthenticationFailed, advice{wrongCredentials, true}},
	{kerr.UnsupportedSaslMechanism, advice{"the broker does not offer this SASL mechanism: choose another --kafka-sasl", true}},
	{kerr.IllegalSaslState, advice{"this listener does not expect SASL: leave out --kafka-sasl, or use the broker's SASL port", true}},
	{kerr.TopicAuthorizationFailed, advice{"this Kafka user lacks an ACL on the topic" + seeACLs, true}},
	{kerr.GroupAuthorizationFailed, advice{"this Kafka user lacks the Read ACL on the consumer group (--group)" + seeACLs, true}},
	{kerr.TransactionalIDAuthorizationFailed, advice{
		"this Kafka user lacks the Write ACL on the transactional id (--topic-prefix followed by \"registrar\")" + seeACLs, true}},
	{kerr.ClusterAuthorizationFailed, advice{
		"this Kafka user lacks an ACL: Write on the topics, or before Kafka 2.8 IdempotentWrite on the cluster" + seeACLs, true}},
	{kerr.UnknownTopicOrPartition, advice{"the topic does not exist: check --topic-prefix, or run `eep-stream topics apply`", false}},
	{kerr.MessageTooLarge, advice{"the record is larger than the topic's max.message.bytes", false}},
	{kerr.RecordListTooLarge, advice{"the record is larger than the topic's segment.bytes", false}},
	{kerr.UnsupportedCompressionType, advice{"the broker does not take this compression: " + otherCodec, true}},
	// This is how Azure Event Hubs refuses a codec.
	{kerr.UnsupportedForMessageFormat, advice{"the broker does not take the records' format, most likely their compression: " + otherCodec, true}},
	{kerr.InvalidSessionTimeout, advice{
		"--session-timeout must lie between the broker's group.min.session.timeout.ms and group.max.session.timeout.ms", true}},
}

func adviceFor(err error) advice {
	for _, known := range brokerAdvice {
		if errors.Is(err, known.code) {
			return known.advice
		}
	}
	if words := tlsAdvice(err); words != "" {
		return advice{words, true}
	}
	return advice{words: networkAdvice(err)}
}

func tlsAdvice(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "the broker's certificate is for another name: use that name in --brokers, or set --kafka-tls-server-name"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "the broker's certificate is signed by an unknown authority: give that CA's certificate with --kafka-tls-ca"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the broker's certificate is not valid: renew it, or check this machine's clock and --kafka-tls-ca"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the broker does not speak TLS on this port: leave out the --kafka-tls flags, or use its TLS port"
	}
	// Neither crypto/tls nor franz-go has a type for these two.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return "the broker refused the TLS handshake: give a client certificate that it trusts with --kafka-tls-cert and --kafka-tls-key"
	}
	if strings.Contains(err.Error(), "tls alert record") {
		return "the broker speaks TLS on this port: add --kafka-tls"
	}
	return ""
}

func networkAdvice(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the broker's host name does not resolve: check --brokers"
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "nothing listens at the broker's address: check --brokers and that Kafka is running (`eep-stream dev` starts a broker for trying things)"
	}
	if _, ok := errors.AsType[*kgo.ErrFirstReadEOF](err); ok {
		return "the broker hung up at once: check that --kafka-tls and --kafka-sasl fit this port"
	}
	if timeout, ok := errors.AsType[net.Error](err); errors.Is(err, context.DeadlineExceeded) || ok && timeout.Timeout() {
		return "Kafka did not answer in time: check --brokers, the network between, and that the port is Kafka's"
	}
	return ""
}
