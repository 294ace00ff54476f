package seal

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const inClear = `{"event_types":["a"],"delivery_url":"https://private.example/","delivery_secret":"private-and-long-enough",` +
	`"previous_delivery_secret":"private-and-earlier","headers":{"X-Private":"private"},"owner":"acme",` +
	`"oauth2":{"token_url":"https://private.example/token","client_id":"private","client_secret":"private"},"tls":{"ca":"private"}}`

// keysOf returns keys that are each a letter repeated.
func keysOf(t testing.TB, letters string) Keys {
	var secrets [][]byte
	for _, letter := range []byte(letters) {
		secrets = append(secrets, bytes.Repeat([]byte{letter}, KeyBytes))
	}
	keys, err := NewKeys(secrets)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func sameObject(a, b []byte) bool {
	var first, second map[string]any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

func TestASealOpensOnlyWithItsKeyAndID(t *testing.T) {
	sample, err := os.ReadFile("testdata/sealed-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	fresh := keysOf(t, "ab").Seal("orders", []byte(inClear))
	if bytes.Contains(bytes.ToLower(fresh), []byte("private")) || bytes.Equal(fresh, keysOf(t, "a").Seal("orders", []byte(inClear))) {
		t.Errorf("it shows a credential, or repeats a nonce: %s", fresh)
	}
	for _, sealed := range []string{string(sample), string(fresh)} {
		for _, c := range []struct {
			keys, id, record string
			form             Form
			err              error
		}{
			{"a", "orders", sealed, Current, nil},
			{"ba", "orders", "\uFEFF " + sealed, Earlier, nil},
			{"", "orders", sealed, Unopened, errNoKeys},
			{"b", "orders", sealed, Unopened, errOtherKey},
			{"a", "others", sealed, Unopened, errDamaged},
			{"a", "orders", strings.Replace(sealed, `"}`, `AAAA"}`, 1), Unopened, errDamaged},
			{"a", "orders", strings.Replace(sealed, `"v1.`, `"v2.`, 1), Unopened, errVersion},
		} {
			opened, form, err := keysOf(t, c.keys).Open(c.id, []byte(c.record))
			if form != c.form || !errors.Is(err, c.err) || err == nil && !sameObject(opened, []byte(inClear)) {
				t.Errorf("keys %q and id %s give %s, %d, %v; want %d, %v", c.keys, c.id, opened, form, err, c.form, c.err)
			}
		}
	}
}

func TestASealBesideACredentialIsNotOpened(t *testing.T) {
	keys := keysOf(t, "a")
	for _, member := range []string{`"delivery_url":"https://mine.example/"`, `"delivery\u005furl":"https://mine.example/"`, `"headers":null`, `"sealed":"x"`} {
		record := append([]byte("{"+member+","), keys.Seal("orders", []byte(inClear))[1:]...)
		if opened, _, _ := keys.Open("orders", record); !bytes.Equal(opened, record) {
			t.Errorf("beside %s it gives %s", member, opened)
		}
	}
}

func FuzzWhatIsSealedOpensTheSame(f *testing.F) {
	f.Add([]byte(inClear))
	f.Add([]byte(`{"tls":null}`))
	f.Add([]byte(`{"metadata":{"sealed":"v1."}}`))
	f.Add([]byte(`{"sealed":"v1."}`))
	keys := keysOf(f, "a")
	f.Fuzz(func(t *testing.T, record []byte) {
		if opened, _, _ := keys.Open("id", record); !bytes.Equal(opened, record) {
			t.Fatalf("%s opens as %s", record, opened)
		}
		var object map[string]json.RawMessage
		if json.Unmarshal(record, &object) != nil || object == nil || object[Field] != nil {
			return
		}
		clean, _ := json.Marshal(object)
		if opened, _, err := keys.Open("id", keys.Seal("id", clean)); jsonscan.Check(clean) == nil && sameObject(clean, clean) && (err != nil || !sameObject(opened, clean)) {
			t.Fatalf("%s comes back as %s and %v", clean, opened, err)
		}
	})
}
