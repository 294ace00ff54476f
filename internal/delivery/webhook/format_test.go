package webhook

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/net/http/httpguts"

	"github.com/eep-stream/eep-stream/delivery"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

func TestSingleEventGoesByteForByte(t *testing.T) {
	endpoint := &outbound.Endpoint{SubscriptionID: "orders", Headers: map[string]string{"authorization": "Bearer x"}}
	request, body := received(t, batchOf(endpoint, eepEnvelope))
	if body != eepEnvelope || request.Method != http.MethodPost {
		t.Errorf("%s %s", request.Method, body)
	}
	wantHeaders(t, request.Header, map[string]string{
		"Content-Type": "application/json", "webhook-id": "msg_1", "EEP-Version": "0.1",
		"EEP-Subscription-Id": "orders", "User-Agent": "eep-stream", "Authorization": "Bearer x",
	})
}

func TestBatchIsAnArrayAtEverySize(t *testing.T) {
	for _, sizes := range [][]int{{100}, {maxCopiedBody - 2}, {maxCopiedBody - 1}, {maxGatheredBody - 2}, {maxGatheredBody - 1}, {3<<16 - 2}, {100, 3 << 20, 100}} {
		var envelopes []string
		for _, size := range sizes {
			envelopes = append(envelopes, envelopeOfSize(size))
		}
		request, body := received(t, batchOf(&outbound.Endpoint{Batched: true}, envelopes...))
		if body != "["+strings.Join(envelopes, ",")+"]" {
			t.Errorf("sizes %v: the body of %d bytes differs", sizes, len(body))
		}
		wantHeaders(t, request.Header, map[string]string{"Content-Type": "application/cloudevents-batch+json"})
	}
}

func TestRotationSignsWithBothSecretsBothWays(t *testing.T) {
	const previous = "a-plain-older-secret"
	request, body := received(t, batchOf(&outbound.Endpoint{PreviousSecret: previous}, eepEnvelope))
	decoded, _ := standardwebhooks.NewWebhook(testSecret)
	raw, _ := standardwebhooks.NewWebhookRaw([]byte(testSecret))
	older, _ := standardwebhooks.NewWebhookRaw([]byte(previous))
	for i, verifier := range []*standardwebhooks.Webhook{raw, decoded, older} {
		if err := verifier.Verify([]byte(body), request.Header); err != nil {
			t.Errorf("key %d: %v", i, err)
		}
	}
	if signatures := strings.Split(request.Header.Get("webhook-signature"), " "); len(signatures) != 3 {
		t.Errorf("got %q", signatures)
	}
}

func TestEventIDInAHeader(t *testing.T) {
	for id, want := range map[string]string{
		"a b/100%": "msg_a b/100%", "a\r\nb\x00": "msg_a%0D%0Ab%00", "é ": "msg_%C3%A9%20",
		strings.Repeat("a", 1<<20): "msg_sha256_9bc1b2a288b26af7257a36277ae3816a",
	} {
		b := batchOf(&outbound.Endpoint{}, eepEnvelope)
		b.Events[0].ID = []byte(id)
		request, _ := received(t, b)
		wantHeaders(t, request.Header, map[string]string{"webhook-id": want})
	}
}

func TestBatchIDDependsOnExactlyWhatIdentifiesTheBatch(t *testing.T) {
	id := func(change func(*outbound.Batch)) string {
		b := batchOf(&outbound.Endpoint{SubscriptionID: "a", Batched: true}, "{}", "{}", "{}")
		b.Events[2].Offset = 9
		change(&b)
		return webhookID(b)
	}
	seen := map[string]bool{}
	for i, change := range []func(*outbound.Batch){
		func(*outbound.Batch) {},
		func(b *outbound.Batch) { b.Endpoint.SubscriptionID = "b" },
		func(b *outbound.Batch) { b.Endpoint.SubscriptionID, b.Topic = "ae", "vents" },
		func(b *outbound.Batch) { b.Partition++ },
		func(b *outbound.Batch) { b.Epoch++ },
		func(b *outbound.Batch) { b.Events[1].Offset++ },
		func(b *outbound.Batch) { b.Events = b.Events[:2] },
	} {
		if seen[id(change)] {
			t.Errorf("change %d gives an id seen before", i)
		}
		seen[id(change)] = true
	}
	if !seen[id(func(b *outbound.Batch) { b.Endpoint.URL, b.Endpoint.Secret = "other", "other" })] {
		t.Error("the id depends on the URL or the secret")
	}
}

func TestOnlyWellFormedTraceContextBecomesHeaders(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for _, c := range []struct{ members, parent, state string }{
		{`"traceparent":"` + parent + `","tracestate":"a=1, b@c=x y"`, parent, "a=1, b@c=x y"},
		{`"traceparent":"` + parent + `","tracestate":"a=1\r\nb"`, parent, ""},
		{`"traceparent":"` + parent + `","tracestate":"nonsense"`, parent, ""},
		{`"traceparent":"` + parent + `\n","tracestate":"a=1"`, "", ""},
		{`"traceparent":"` + parent + `-more"`, "", ""},
		{`"traceparent":"00-00000000000000000000000000000000-b7ad6b7169203331-01"`, "", ""},
		{`"data":{"traceparent":"` + parent + `"}`, "", ""},
	} {
		request, _ := received(t, batchOf(&outbound.Endpoint{}, "{"+c.members+"}"))
		wantHeaders(t, request.Header, map[string]string{"traceparent": c.parent, "tracestate": c.state})
	}
	request, _ := received(t, batchOf(&outbound.Endpoint{Batched: true}, `{"traceparent":"`+parent+`"}`))
	wantHeaders(t, request.Header, map[string]string{"traceparent": ""})
}

func TestStrictFormat(t *testing.T) {
	for envelope, want := range map[string]string{
		eepEnvelope:                          `{"specversion":"1.0","id":"1", "source":"s","type":"t","eepversion":"0.1","data":{"snake_case": 1.0}}`,
		`{ "specversion":"0.3", "id":"1" }`:  `{ "specversion":"0.3", "id":"1" }`,
		`{"specversion":null,"id":"1"}`:      `{"specversion":"1.0","id":"1"}`,
		`{"i_d":"x","id":"1","_":1,"ID":2}`:  `{"specversion":"1.0","id":"1"}`,
		`{"a_b":1,"id":"1","A\u002db":2}`:    `{"specversion":"1.0","id":"1","ab":2}`,
		`{"_data":1,"data_base64":"YQ=="}`:   `{"specversion":"1.0","data_base64":"YQ=="}`,
		`{"é":1,"spec_version":"1.0","a":1}`: `{"specversion":"1.0","a":1}`,
	} {
		request, body := received(t, batchOf(&outbound.Endpoint{Format: state.FormatStrict}, envelope))
		if body != want {
			t.Errorf("%s became %s, want %s", envelope, body, want)
		}
		wantHeaders(t, request.Header, map[string]string{"Content-Type": "application/cloudevents+json"})
	}
}

func TestBinaryFormatAttributes(t *testing.T) {
	request, _ := received(t, batchOf(&outbound.Endpoint{Format: state.FormatBinary},
		`{"id":"1","subject":"a b\"%\né","eep_version":"0.1","n":1.50,"ok":true,"gone":null,"list":[1, 2],"i_d":"x","a:\r\nb":"c"}`))
	wantHeaders(t, request.Header, map[string]string{
		"ce-specversion": "1.0", "ce-id": "1", "ce-subject": "a%20b%22%25%0A%C3%A9", "ce-eepversion": "0.1", "ce-n": "1.50",
		"ce-ok": "true", "ce-gone": "", "ce-list": "[1,%202]", "ce-ab": "c", "webhook-id": "msg_1",
	})
}

func TestBinaryFormatData(t *testing.T) {
	long := strings.Repeat("😀\"x", 9000)
	for _, c := range []struct{ members, contentType, body string }{
		{`"data":{"a": 1}`, "application/json", `{"a": 1}`},
		{`"data":"a\n"`, "application/json", `"a\n"`},
		{`"subject":"no data"`, "", ""},
		{`"datacontenttype":"application/json"`, "", ""},
		{`"data":null`, "application/json", "null"},
		{`"data_base64":"/w=="`, "application/octet-stream", "\xff"},
		{`"data_base64":"Iv8i"`, "application/octet-stream", "\"\xff\""},
		{`"data_base64":"e30ge30="`, "application/octet-stream", "{} {}"},
		{`"data_base64":"e30K"`, "application/json", "{}\n"},
		{`"data_base64":"not base64!"`, "application/octet-stream", "not base64!"},
		{`"datacontenttype":"Application/JSON; charset=utf-8","data_base64":"ew=="`, "application/octet-stream", "{"},
		{`"datacontenttype":"a/b\r\n","data_base64":"YQ=="`, "a/b", "a"},
		{`"datacontenttype":"a\r\nb","data_base64":"YQ=="`, "application/octet-stream", "a"},
		{`"datacontenttype":"application/a+JSON; v=1","data":"a"`, "application/a+JSON; v=1", `"a"`},
		{`"datacontenttype":"text/plain","data":"a\n"`, "text/plain", "a\n"},
		{`"datacontenttype":"text/plain","data":null`, "text/plain", ""},
		{`"datacontenttype":"text/plain","data":[1]`, "text/plain", "[1]"},
		{`"datacontenttype":"text/plain","data":"` + strings.Repeat(`\ud83d\ude00\"x`, 9000) + `"`, "text/plain", long},
		{`"datacontenttype":"a/b\r\nHost: x","data":"a"`, "application/json", `"a"`},
		{`"datacontenttype":7,"data":1`, "application/json", "1"},
		{`"datacontenttype":"image/png","data_base64":"\/w\u003d\u003d"`, "image/png", "\xff"},
		{`"datacontenttype":"image/png","data_base64":"/w"`, "image/png", "\xff"},
		{`"datacontenttype":"a/b","data_base64":"` + base64.StdEncoding.EncodeToString([]byte(long+"!")) + `"`, "a/b", long + "!"},
		{`"datacontenttype":"a/b","data_base64":"not base64!"`, "a/b", "not base64!"},
		{`"datacontenttype":"a/b","data_base64":"YQ==YQ=="`, "a/b", "YQ==YQ=="},
		{`"datacontenttype":"a/b","data_base64":"YQ\\n"`, "a/b", `YQ\n`},
		{`"data_base64":7`, "application/json", "7"},
	} {
		request, body := received(t, batchOf(&outbound.Endpoint{Format: state.FormatBinary}, `{"id":"1",`+c.members+"}"))
		if body != c.body {
			t.Errorf("%.80s: the body is %.80q", c.members, body)
		}
		wantHeaders(t, request.Header, map[string]string{"Content-Type": c.contentType, "ce-datacontenttype": "", "ce-data": ""})
	}
}

func TestCloudEventsSDKReadsStrictAndBinary(t *testing.T) {
	for _, endpoint := range []*outbound.Endpoint{{Format: state.FormatStrict}, {Format: state.FormatBinary}} {
		request, _ := received(t, batchOf(endpoint, eepEnvelope))
		e, err := cehttp.NewEventFromHTTPRequest(request)
		if err != nil || e.Validate() != nil || e.Extensions()["eepversion"] != "0.1" || string(e.Data()) != `{"snake_case": 1.0}` {
			t.Errorf("%s: %v, %v", endpoint.Format, e, err)
		}
	}
	request, _ := received(t, batchOf(&outbound.Endpoint{Format: state.FormatStrict, Batched: true}, eepEnvelope, `{"id":"2","source":"s","type":"t","X-y":1}`))
	if events, err := cehttp.NewEventsFromHTTPRequest(request); err != nil || len(events) != 2 || events[1].Validate() != nil {
		t.Errorf("a batch: %v, %v", events, err)
	}
}

func TestDeliveryPackageReadsEveryFormat(t *testing.T) {
	for _, endpoint := range []*outbound.Endpoint{{}, {Batched: true}, {Format: state.FormatStrict}, {Format: state.FormatBinary}} {
		request, body := received(t, batchOf(endpoint, eepEnvelope))
		envelopes, err := delivery.Envelopes(request.Header, []byte(body))
		if err != nil || len(envelopes) != 1 || !bytes.Contains(envelopes[0], []byte(`"data":{"snake_case": 1.0}`)) {
			t.Errorf("%q: %s, %v", endpoint.Format, envelopes, err)
		}
	}
}

// plainStrict is the obvious form of the strict format.
func plainStrict(envelope []byte) map[string]json.RawMessage {
	kept, renamed := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	decoder := json.NewDecoder(bytes.NewReader(envelope))
	_, _ = decoder.Token()
	for decoder.More() {
		token, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		name := token.(string)
		if allowed := strings.ToLower(notAlphanumeric.ReplaceAllString(name, "")); name == "data_base64" || name == allowed && name != "" {
			kept[name] = value
		} else if allowed != "" && allowed != "data" {
			renamed[allowed] = value
		}
	}
	for name, value := range renamed {
		if kept[name] == nil {
			kept[name] = value
		}
	}
	delete(kept, "specversion")
	return kept
}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

var ourField = regexp.MustCompile(`^(Ce-[A-Za-z0-9]+|Webhook-(Id|Timestamp|Signature)|Content-(Type|Length)|Trace(parent|state)|User-Agent|Eep-Version)$`)

func checkSendable(t *testing.T, envelope []byte) {
	for _, name := range []string{state.FormatStrict, state.FormatBinary} {
		b := batchOf(&outbound.Endpoint{URL: "https://subscriber.invalid", Format: name}, string(envelope))
		p := newPost(NewClient(loopback, time.Minute, 1).prepared(b.Endpoint), b, "msg_1", time.Now(), nil, nil)
		var sent bytes.Buffer
		if err := p.Write(&sent); err != nil {
			t.Fatal(err)
		}
		wire := bufio.NewReader(&sent)
		request, err := http.ReadRequest(wire)
		if err != nil {
			t.Fatalf("%s gives no request: %v", envelope, err)
		}
		for name, values := range request.Header {
			if !ourField.MatchString(name) || len(values) > 1 || !httpguts.ValidHeaderFieldValue(values[0]) {
				t.Fatalf("%s gives the header %q: %q", envelope, name, values)
			}
		}
		signed, _ := io.ReadAll(request.Body)
		if err := (delivery.Verifier{Secrets: []string{testSecret}}).Verify(request.Header, signed); err != nil || wire.Buffered()+sent.Len() > 0 {
			t.Fatalf("%s is sent as %q and %d more bytes: %v", envelope, signed, wire.Buffered()+sent.Len(), err)
		}
		if request.Header.Get("Content-Type") == typeJSON && !json.Valid(signed) {
			t.Fatalf("%s is sent as %q and labelled JSON", envelope, signed)
		}
		p.format(b)
		body, err := io.ReadAll(iotest.OneByteReader(p.content.open()))
		if err != nil || !bytes.Equal(body, signed) {
			t.Fatalf("%s is signed as %q and streamed as %q, %v", envelope, signed, body, err)
		}
		if name != state.FormatStrict {
			continue
		}
		var got map[string]json.RawMessage
		if err := json.Unmarshal(body, &got); err != nil || len(body) > len(envelope)+outbound.StrictGrowth || len(got["specversion"]) == 0 {
			t.Fatalf("%s became %s: %v", envelope, body, err)
		}
		if delete(got, "specversion"); !reflect.DeepEqual(got, plainStrict(envelope)) {
			t.Fatalf("%s became %s, want %s", envelope, body, plainStrict(envelope))
		}
	}
}

func TestRandomEnvelopesAreSendableAndStrictAgreesWithItsPlainTwin(t *testing.T) {
	names := strings.Fields(`id i_d ID a_b ab _ab _ é data d_ata data_base64 datacontenttype specversion spec_version a\u005fb a\"b traceparent`)
	values := strings.Fields(`null 1 "" "YQ==" "text/plain" "\n\ud83d" {"a_b":[1,"}"]} [] "\\" "Y"`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		members := make([]string, random.IntN(7))
		for i := range members {
			members[i] = `"` + names[random.IntN(len(names))] + `"` + " "[:random.IntN(2)] + ":" + values[random.IntN(len(values))]
		}
		checkSendable(t, []byte("{"+strings.Join(members, ",\n"[:1+random.IntN(2)])+"}"))
	}
}

func FuzzEveryEnvelopeIsSendable(f *testing.F) {
	f.Add([]byte(eepEnvelope))
	f.Add([]byte(`{"datacontenttype":"a/b","data_base64":"YQ\u003d=\n","a_b":1,"ab":"\ud83d"}`))
	f.Fuzz(func(t *testing.T, envelope []byte) {
		if jsonscan.Valid(envelope) && envelope[0] == '{' {
			checkSendable(t, envelope)
		}
	})
}
