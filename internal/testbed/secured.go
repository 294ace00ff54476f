package testbed

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// The user whom a secured cluster knows for SASL PLAIN. Like the holder of the client certificate
// and of Token, it may do everything. Users added with AddSCRAMUser may do only what ACLs allow.
const (
	PlainUser     = "operator"
	PlainPassword = "plain-password-of-the-tests"
)

// SecuredCluster is one Kafka node with an authorizer. Its embedded Broker is an unauthenticated
// listener with every right, for setting up and observing.
type SecuredCluster struct {
	*Cluster
	// SASLAddr takes SCRAM, PLAIN and OAUTHBEARER, over TLS.
	SASLAddr string
	// MutualTLSAddr demands a client certificate.
	MutualTLSAddr string
}

// StartSecuredCluster starts a node that presents, and trusts, the given certificates.
func StartSecuredCluster(ctx context.Context, certs *Certificates) (*SecuredCluster, error) {
	addrs, err := FreeAddrs(2)
	if err != nil {
		return nil, err
	}
	const modules = "org.apache.kafka.common.security."
	cluster, err := StartCluster(ctx, 1, map[string]string{
		"listeners":                      "PLAINTEXT://${plain},CONTROLLER://${controller},SASL://" + addrs[0] + ",MUTUAL://" + addrs[1],
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_SSL,MUTUAL:SSL",
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                    "User:ANONYMOUS;User:" + PlainUser + ";User:CN=" + clientName,

		"ssl.keystore.type":                    "PEM",
		"ssl.keystore.location":                certs.serverBundle,
		"ssl.truststore.type":                  "PEM",
		"ssl.truststore.location":              certs.CAFile,
		"listener.name.mutual.ssl.client.auth": "required",

		"sasl.enabled.mechanisms":                           "SCRAM-SHA-256,SCRAM-SHA-512,PLAIN,OAUTHBEARER",
		"listener.name.sasl.scram-sha-256.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
		"listener.name.sasl.scram-sha-512.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
		"listener.name.sasl.plain.sasl.jaas.config": fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;",
			modules, PlainUser, PlainPassword),
		"listener.name.sasl.oauthbearer.sasl.jaas.config": fmt.Sprintf(
			"%soauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=%q;", modules, PlainUser),
	})
	if err != nil {
		return nil, err
	}
	return &SecuredCluster{Cluster: cluster, SASLAddr: addrs[0], MutualTLSAddr: addrs[1]}, nil
}

// AddSCRAMUser makes a user, with no rights, and waits until the broker knows it.
func (b *Broker) AddSCRAMUser(ctx context.Context, mechanism kadm.ScramMechanism, user, password string) error {
	client, err := b.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	altered, err := admin.AlterUserSCRAMs(ctx, nil,
		[]kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
	if err == nil {
		err = altered.Error()
	}
	if err != nil {
		return fmt.Errorf("adding SCRAM user %s: %w", user, err)
	}
	return Await(ctx, time.Minute, func() error {
		described, err := admin.DescribeUserSCRAMs(ctx, user)
		if err != nil {
			return err
		}
		return described.Error()
	})
}

// Token is an OAUTHBEARER token for PlainUser: an unsigned JWT, which Kafka's default validator takes.
func Token() string {
	encode := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	now := time.Now()
	claims := fmt.Sprintf(`{"sub":%q,"iat":%d,"exp":%d}`, PlainUser, now.Add(-time.Minute).Unix(), now.Add(time.Hour).Unix())
	return encode(`{"alg":"none"}`) + "." + encode(claims) + "."
}
