package integration

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const scramPassword = "scram-password-of-the-tests"

// securedKafka is a broker with TLS, SASL and an authorizer. The test's own clients have every right.
type securedKafka struct {
	*testbed.Broker
	certs    *testbed.Certificates
	saslAddr string
	// mutual returns a broker and its listener that demands a client certificate.
	mutual func(*testing.T) (*testbed.Broker, string)
}

func startSecuredKafka(t *testing.T) securedKafka {
	t.Helper()
	certs, err := testbed.NewCertificates(t.TempDir())
	must(t, err)
	if ownKafka(t) {
		cluster, err := testbed.StartSecuredCluster(t.Context(), certs)
		must(t, err)
		t.Cleanup(cluster.Close)
		return securedKafka{cluster.Broker, certs, cluster.SASLAddr, func(*testing.T) (*testbed.Broker, string) {
			return cluster.Broker, cluster.MutualTLSAddr
		}}
	}

	// The embedded broker has one listener, so each way of connecting takes a broker of its own.
	clientTLS, err := certs.ClientTLS()
	must(t, err)
	start := func(t *testing.T, opts ...kfake.Opt) *testbed.Broker {
		broker, err := testbed.StartFake(opts...)
		must(t, err)
		t.Cleanup(broker.Close)
		broker.ClientOptions = []kgo.Opt{kgo.DialTLSConfig(clientTLS)}
		return broker
	}
	broker := start(t, kfake.TLS(certs.ServerTLS(tls.NoClientCert)), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser("PLAIN", testbed.PlainUser, testbed.PlainPassword))
	broker.ClientOptions = append(broker.ClientOptions, kgo.SASL(plain.Auth{User: testbed.PlainUser, Pass: testbed.PlainPassword}.AsMechanism()))
	return securedKafka{broker, certs, broker.Seeds(), func(t *testing.T) (*testbed.Broker, string) {
		broker := start(t, kfake.TLS(certs.ServerTLS(tls.RequireAndVerifyClientCert)))
		return broker, broker.Seeds()
	}}
}

func (k securedKafka) deploy(t *testing.T) *deployment {
	t.Helper()
	d := deployOn(t, k.Broker, "--brokers="+k.saslAddr, "--kafka-tls-ca="+k.certs.CAFile)
	d.createEvents(2)
	return d
}

// scramUser makes a user with just these rights, and returns the flags that log in as it.
func (d *deployment) scramUser(name string, rights []right) []string {
	d.t.Helper()
	user := d.group + "-" + name
	must(d.t, d.broker.AddSCRAMUser(d.context(), kadm.ScramSha512, user, scramPassword))
	d.grant(user, rights)
	return []string{
		"--kafka-sasl=scram-sha-512", "--kafka-sasl-user=" + user,
		"--kafka-sasl-password-file=" + writeFile(d.t, "password", scramPassword+"\n"),
	}
}

// cliAs runs a command with the deployment's connection flags and a user's, and demands exit status 0.
func (d *deployment) cliAs(login []string, args ...string) string {
	d.t.Helper()
	return d.cliExactly(slices.Concat(args, d.flags, login, []string{"--topic-prefix", d.prefix})...)
}

var plainLogin = []string{"--kafka-sasl=plain", "--kafka-sasl-user=" + testbed.PlainUser, "--kafka-sasl-password=" + testbed.PlainPassword}

func (d *deployment) requireDelivery() {
	d.t.Helper()
	d.subscribe("all", nil).awaitOnce(d.produce(d.spread(series("e", 4))...))
	d.awaitNoLag()
}

func TestSecuredKafka(t *testing.T) {
	t.Parallel()
	kafka := startSecuredKafka(t)
	for name, test := range map[string]func(*testing.T, securedKafka){
		"the documented ACLs suffice":        testDocumentedACLs,
		"the HTTP API's ACLs suffice":        testAPIACLs,
		"a missing right is named":           testMissingRights,
		"a wrong password or CA is named":    testWrongCredentials,
		"PLAIN, password in the environment": testPlain,
		"OAUTHBEARER":                        testOAuthBearer,
		"client certificate":                 testClientCertificate,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, kafka)
		})
	}
}

func testDocumentedACLs(t *testing.T, kafka securedKafka) {
	d := kafka.deploy(t)
	d.cliAs(d.scramUser("installer", d.documentedRights("commands", "creating topics")), "topics", "apply")
	processor := append(d.scramUser("processor", d.documentedRights("processor")), "--retry-schedule=100ms", "--create-topics=false")
	operator := d.scramUser("operator", d.documentedRights("commands"))
	p := d.start(processor...)

	s := d.newSubscriber("orders", fields{"subscription_id": "orders", "on_exhausted": "dead_letter"})
	s.Answer(testbed.Always(500))
	d.cliAs(operator, "subscriptions", "apply", writeFile(t, "subscription.json", string(s.fields.json())))
	events := series("e", 1)
	d.cliAs(operator, "publish", writeFile(t, "event.json", string(events[0].Value)))
	d.awaitRecords(d.topic("dead-letters"), 1)
	d.awaitRecords(d.topic("deliveries"), 2)
	d.awaitNoLag()

	s.Answer(testbed.Always(200))
	must(t, says(d.cliAs(operator, "dead-letters", "list"), "orders"))
	d.cliAs(operator, "dead-letters", "redrive", "--subscription", "orders")
	s.awaitOnce(events)
	must(t, says(d.cliAs(operator, "subscriptions", "show", "orders"), "active"))
	must(t, says(d.cliAs(operator, "subscriptions", "log", "orders"), "500"))
	d.cliAs(operator, "subscriptions", "test", "orders")

	// A restart reads the checkpoints, and a replay fetches outside the group.
	d.stop(p)
	d.awaitEmptyGroup()
	d.cliAs(processor[:3], "topics", "adopt", "--group", d.group)
	again := d.start(processor...)
	d.subscribe("replay", fields{"start_from": "earliest"}).awaitAll(events)
	d.cliAs(operator, "subscriptions", "delete", "orders")
	s.awaitTombstone()
	if log := p.Output() + again.Output(); says(log, "authorization") == nil || strings.Contains(log, scramPassword) {
		t.Errorf("the log shows a refusal or the password:\n%s", log)
	}
}

func testAPIACLs(t *testing.T, kafka securedKafka) {
	d := kafka.deploy(t)
	addrs, err := testbed.FreeAddrs(1)
	must(t, err)
	const key = "the-key-of-the-acl-test"
	keys := writeFile(t, "keys.yaml", "keys: [{key: "+key+", owner: ops, admin: true}]")
	login := d.scramUser("api", d.documentedRights("processor", "the HTTP API adds", "creating topics"))
	d.start(append(login, "--api-keys="+keys, "--api-listen="+addrs[0])...)
	s := d.subscribe("orders", nil)
	call := func(method, route string, want int) {
		t.Helper()
		await(t, func() error {
			request, err := http.NewRequestWithContext(t.Context(), method, "http://"+addrs[0]+"/eep/subscriptions/orders"+route, nil)
			must(t, err)
			request.Header.Set("Authorization", "Bearer "+key)
			reply, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			defer reply.Body.Close()
			if reply.StatusCode != want {
				return fmt.Errorf("%s %s answers %d, want %d", method, route, reply.StatusCode, want)
			}
			return nil
		})
	}

	call(http.MethodGet, "", 200)
	call(http.MethodPost, "/test", 202)
	s.awaitRequests(1)
	call(http.MethodGet, "/delivery-log", 200)
	call(http.MethodDelete, "", 204)
	s.awaitTombstone()
}

func testMissingRights(t *testing.T, kafka securedKafka) {
	for _, missing := range []right{
		{"group", "eep-stream", "Read"},
		{"transactional-id", "eep.registrar", "Write"},
		{"topic", "eep.events", "Read"},
		{"topic", "eep.subscriptions", "Read"},
		{"topic", "eep.status", "Write"},
		{"topic", "eep.checkpoints", "Write"},
		{"topic", "eep.dead-letters", "Write"},
	} {
		t.Run(missing.operation+" "+missing.name, func(t *testing.T) {
			t.Parallel()
			d := kafka.deploy(t)
			d.cliAs(plainLogin, "topics", "apply")
			d.newSubscriber("all", fields{"start_from": "earliest"}).write(nil)
			rights := slices.DeleteFunc(d.documentedRights("processor"), func(r right) bool { return r == missing })

			p := d.launch(d.scramUser("processor", rights)...)

			await(t, func() error {
				d.produce(envelope("e", nil), &kgo.Record{Value: []byte("a dead letter")})
				return logSays(p, "ACL", d.ownName(missing.name))
			})
		})
	}
}

func testWrongCredentials(t *testing.T, kafka securedKafka) {
	d := kafka.deploy(t)
	login := d.scramUser("processor", d.documentedRights("processor"))

	d.requireRefusal(append(login, "--kafka-sasl-password-file=", "--kafka-sasl-password=not-the-password"), "password")
	d.requireRefusal(nil, "--kafka-sasl")
	d.requireRefusal(append(login, "--kafka-tls-ca=", "--kafka-tls=true"), "--kafka-tls-ca")
	d.requireRefusal(login, "ACL", d.prefix) // it may not create the missing topics

	for _, p := range d.processors {
		if strings.Contains(p.Output(), "not-the-password") || strings.Contains(p.Output(), scramPassword) {
			t.Errorf("the log shows a password:\n%s", p.Output())
		}
	}
}

func testPlain(t *testing.T, kafka securedKafka) {
	d := kafka.deploy(t)
	d.env = []string{"EEP_KAFKA_SASL_PASSWORD=" + testbed.PlainPassword}

	d.start(plainLogin[:2]...)

	d.requireDelivery()
}

func testOAuthBearer(t *testing.T, kafka securedKafka) {
	if kafka.Fake != nil {
		t.Skip("the embedded broker has no OAUTHBEARER; make test-kafka runs this")
	}
	d := kafka.deploy(t)
	d.requireRefusal([]string{"--kafka-sasl=oauthbearer", "--kafka-sasl-token=not.a.token"}, "token")

	d.start("--kafka-sasl=oauthbearer", "--kafka-sasl-token-file="+writeFile(t, "token", testbed.Token()))

	d.requireDelivery()
}

func testClientCertificate(t *testing.T, kafka securedKafka) {
	broker, addr := kafka.mutual(t)
	d := deployOn(t, broker, "--brokers="+addr, "--kafka-tls-ca="+kafka.certs.CAFile)
	d.createEvents(2)
	without := d.launch()
	d.awaitLog(without, "--kafka-tls-cert")
	without.Kill()

	d.start("--kafka-tls-cert="+kafka.certs.ClientCertFile, "--kafka-tls-key="+kafka.certs.ClientKeyFile)

	d.requireDelivery()
}
