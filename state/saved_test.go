package state

import (
	"errors"
	"strings"
	"testing"
)

func TestASavedSelectionRefusesWhatOnlyAWebhookHas(t *testing.T) {
	cert, _ := probePEM(t)
	for name, value := range map[string]string{
		"delivery_url": `"https://a"`, "delivery_secret": `"0123456789abcdef"`, "previous_delivery_secret": `"0123456789abcdef"`,
		"headers": `{"a":"b"}`, "oauth2": probeOAuth2, "tls": `{"ca":` + cert + `}`, "sealed": `"x"`,
		"delivery_format": `"cloudevents/v1.0-strict"`, "webhook_id": `"unique"`, "timeout_ms": "100", "max_requests_per_second": "1",
		"split_on": "[413]", "max_batch_size": "2", "max_batch_wait_ms": "0", "max_batch_bytes": "1024", "max_in_flight_per_partition": "2",
		"on_exhausted": `"dead_letter"`, "verify_intent": "false",
	} {
		_, err := ParseSubscription("s", []byte(`{"event_types":["a"],"delivery_method":"sse","`+name+`":`+value+`}`))
		if p, ok := errors.AsType[*Problem](err); !ok || p.Pointer != "/"+name || !strings.Contains(p.Detail, "webhook") {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestATemplateLosesOnlyItsWhiteSpace(t *testing.T) {
	got := mustParse(t, recordWith(`"template": {"z": null, "a": [1.50, 12345678901234567890123], "t": "<a>  {{id}}"}`)).Template
	if want := `{"z":null,"a":[1.50,12345678901234567890123],"t":"<a>  {{id}}"}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}
