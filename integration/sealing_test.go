package integration

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/state/seal"
)

// sealKeysFlag names a file whose keys are each a letter repeated.
func sealKeysFlag(t *testing.T, letters string) string {
	t.Helper()
	var text string
	for _, letter := range []byte(letters) {
		text += base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{letter}, seal.KeyBytes)) + "\n"
	}
	return "--seal-keys=" + writeFile(t, "seal-keys", text)
}

func TestARevocationWithoutTheSealKeysPausesSealedSubscriptions(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, api := d.startKeyed(sealKeysFlag(t, "a"))
	admin := api.as(issuedKeyIn(t, d.cli("keys", "create", "--owner", "ops", "--admin", "--json")).Key)
	acme := issuedKeyIn(t, d.cli("keys", "create", "--owner", "acme", "--source", "*", "--json"))
	_, created := d.subscribeOver(api.as(acme.Key), nil)

	must(t, says(d.cli("keys", "revoke", acme.ID, "--subscriptions", "pause"), "1 paused"))

	admin.awaitStatus(created.path(), "paused")
	for _, record := range d.readAll(d.topic("subscriptions")) {
		if text := string(record.Value); !strings.Contains(text, `"sealed"`) || strings.Contains(text, created.Secret) {
			t.Errorf("the topic holds %s", text)
		}
	}
}

func TestResealMovesToTheNewKeyAndKeepsTheWebhookID(t *testing.T) {
	d := deploy(t, 1)
	both := sealKeysFlag(t, "ba")
	d.start(both)
	s := d.newSubscriber("orders", nil)
	file := writeFile(t, "orders.json", string(s.fields.with(fields{"subscription_id": s.id}).json()))
	d.cli("subscriptions", "apply", file, sealKeysFlag(t, "a"), "--webhook-id=unique")

	must(t, says(d.cli("subscriptions", "reseal", both), "1 written, 0 unchanged, 0 passed over"))
	must(t, says(d.cli("subscriptions", "reseal", sealKeysFlag(t, "b")), "0 written, 1 unchanged"))
	must(t, says(d.cli("subscriptions", "reseal", sealKeysFlag(t, "a")), "1 passed over", s.id, "add that key"))

	records := d.readAll(d.topic("subscriptions"))
	must(t, says(string(records[len(records)-1].Value), `"sealed"`, `"webhook_id":"unique"`))
}
