package integration

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/cloudevents/sdk-go/protocol/kafka_sarama/v2"
	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func TestRecordsWrittenByTheCloudEventsSDKArrive(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("sdk", fields{"filter": where("data.status", "eq", "published")})
	config := sarama.NewConfig()
	config.Version = sarama.V3_6_0_0
	sender, err := kafka_sarama.NewSender(d.broker.Addrs, config, d.events)
	must(t, err)
	defer sender.Close(t.Context())

	modes := []string{"binary", "structured"}
	for _, mode := range modes {
		event := cloudevents.NewEvent()
		event.SetID(mode)
		event.SetSource("did:web:example.com")
		event.SetType("com.example.entity.updated")
		event.SetExtension("tenant", "acme")
		must(t, event.SetData(cloudevents.ApplicationJSON, fields{"status": "published"}))
		ctx := binding.WithForceBinary(t.Context())
		if mode == "structured" {
			ctx = binding.WithForceStructured(t.Context())
		}
		must(t, sender.Send(ctx, binding.ToMessage(&event)))
	}

	for i, request := range s.awaitRequests(len(modes)) {
		requireAttributes(t, request.Body, fields{
			"specversion": "1.0", "id": modes[i], "type": "com.example.entity.updated", "tenant": "acme",
			"datacontenttype": "application/json", "data": fields{"status": "published"},
		})
	}
}

func TestRecordsWrittenByKcatArrive(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil && !*onKafka && os.Getenv("CI") == "" {
		t.Skip("kcat is not installed; make test-kafka and CI demand it")
	}
	d := deploy(t, 1)
	d.start()
	kcat := func(input, topic string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(d.context(), "kcat", append([]string{"-P", "-b", d.broker.Seeds(), "-t", topic}, args...)...)
		cmd.Stdin = strings.NewReader(input + "\n")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("kcat: %v\n%s", err, output)
		}
	}
	s := d.newSubscriber("by-kcat", nil)
	kcat(string(s.fields.json()), d.topic("subscriptions"), "-k", s.id)
	s.awaitPhase(state.Active)

	structured := envelope("structured", nil)
	kcat(string(structured.Value), d.events)
	kcat(`{"n":1}`, d.events, "-H", "ce_specversion=1.0", "-H", "ce_id=binary", "-H", "ce_source=s", "-H", "ce_type=t")

	requests := s.awaitRequests(2)
	requireBody(t, requests[0], string(structured.Value))
	requireAttributes(t, requests[1].Body, fields{"id": "binary", "data": fields{"n": 1}})

	kcat(s.id+":", d.topic("subscriptions"), "-K:", "-Z")
	s.awaitTombstone()
}

func verifyAsStandardWebhook(secret string, request testbed.Request) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify(request.Body, request.Header)
}

// verifyAsEEP takes the secret's own bytes as the key, whatever it starts with.
func verifyAsEEP(secret string, request testbed.Request) error {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%s.%s.%s", request.WebhookID(), request.Header.Get("webhook-timestamp"), request.Body)
	want := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	if got := request.Header.Get("webhook-signature"); !slices.Contains(strings.Fields(got), want) {
		return fmt.Errorf("the signatures %q lack %s", got, want)
	}
	return nil
}

func TestSignaturesVerifyBothWaysAndDuringARotation(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	const newSecret = "whsec_YS1uZXctc2VjcmV0LWZvci10aGUtcm90YXRpb24tdGVzdA=="
	rotating := d.subscribe("rotating", fields{"delivery_secret": newSecret, "previous_delivery_secret": testSecret})
	subscribers := []*subscriber{
		rotating, d.subscribe("single", nil), d.subscribe("batched", batchesOf(10)),
		d.subscribe("binary", fields{"delivery_format": "cloudevents/v1.0-binary"}),
	}

	d.produce(series("e", 1)...)

	for _, s := range subscribers {
		request := s.awaitRequests(1)[0]
		must(t, verifyAsStandardWebhook(testSecret, request))
		must(t, verifyAsEEP(testSecret, request))
		if err := verifyAsStandardWebhook(newSecret, request); (err == nil) != (s == rotating) {
			t.Errorf("%s: verifying with the new secret gives %v", s.id, err)
		}
	}
}

func TestCloudEventsSDKAcceptsStrictAndBinaryRequests(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	strict := fields{"delivery_format": "cloudevents/v1.0-strict"}
	subscribers := []*subscriber{
		d.subscribe("strict", strict), d.subscribe("strict-batch", strict.with(batchesOf(10))),
		d.subscribe("binary", fields{"delivery_format": "cloudevents/v1.0-binary"}),
	}

	// As EEP's publishers write it, and as the SDK would refuse it: an underscore, and no specversion.
	const data = `{"snake_case":1.50}`
	d.produce(&kgo.Record{Value: []byte(`{"id":"e","source":"did:web:example.com","type":"a.b","eep_version":"0.1","data":` + data + `}`)})

	for _, s := range subscribers {
		event, err := readWithSDK(s.awaitRequests(1)[0])
		if err != nil {
			t.Fatalf("%s: %v", s.id, err)
		}
		if event.ID() != "e" || event.Type() != "a.b" || event.Extensions()["eepversion"] != "0.1" || string(event.Data()) != data {
			t.Errorf("%s: the SDK reads\n%s", s.id, event)
		}
	}
}

func readWithSDK(received testbed.Request) (*cloudevents.Event, error) {
	request, err := http.NewRequest(http.MethodPost, received.URL.String(), bytes.NewReader(received.Body))
	if err != nil {
		return nil, err
	}
	request.Header = received.Header
	if !cehttp.IsHTTPBatch(request.Header) {
		event, err := cehttp.NewEventFromHTTPRequest(request)
		if err != nil {
			return nil, err
		}
		return event, event.Validate()
	}
	events, err := cehttp.NewEventsFromHTTPRequest(request)
	if err != nil {
		return nil, err
	}
	if len(events) != 1 {
		return nil, fmt.Errorf("the batch has %d events, want 1", len(events))
	}
	return &events[0], events[0].Validate()
}
