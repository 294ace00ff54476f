package integration

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// keysTakeEffect is what the manual promises of a revocation and an expiry.
const keysTakeEffect = 2 * time.Second

type issuedKey struct {
	ID        string    `json:"key_id"`
	Key       string    `json:"key"`
	ExpiresAt time.Time `json:"expires_at"`
}

func issuedKeyIn(t *testing.T, text string) (issued issuedKey) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &issued))
	return issued
}

// startKeyed starts a processor that serves the API, and returns a caller without a key.
func (d *deployment) startKeyed(flags ...string) (*testbed.Processor, apiCaller) {
	d.t.Helper()
	addrs, err := testbed.FreeAddrs(1)
	must(d.t, err)
	return d.start(append(flags, "--api-listen="+addrs[0])...), apiCaller{t: d.t, base: "http://" + addrs[0]}
}

// awaitKeyAnswer waits until each API gives the key that status.
func awaitKeyAnswer(t *testing.T, key string, want int, apis ...apiCaller) {
	t.Helper()
	for _, c := range apis {
		await(t, func() error {
			answer, err := c.as(key).try(http.MethodGet, "/eep/subscriptions", nil)
			if err == nil && answer.code != want {
				return fmt.Errorf("the key gets %d, want %d: %s", answer.code, want, answer.raw)
			}
			return err
		})
	}
}

// awaitKeyEnded waits for a 401 from each API. A call that begins after the deadline must not be let in, however slow the machine.
func awaitKeyEnded(t *testing.T, key string, deadline time.Time, apis ...apiCaller) {
	t.Helper()
	for _, c := range apis {
		await(t, func() error {
			late := time.Now().After(deadline)
			answer, err := c.as(key).try(http.MethodGet, "/eep/subscriptions", nil)
			if late && answer.code == http.StatusOK {
				t.Fatalf("%s still honours the key", c.base)
			}
			if err == nil && answer.code != http.StatusUnauthorized {
				return fmt.Errorf("the key gets %d: %s", answer.code, answer.raw)
			}
			return err
		})
	}
}

func TestStoredKeysBeginAndEndOnEveryProcessor(t *testing.T) {
	d := deploy(t, 2, "--api=true")
	first, one := d.startKeyed()
	second, two := d.startKeyed()
	admin := issuedKeyIn(t, d.cli("keys", "create", "--owner", "ops", "--admin", "--json"))
	acme := issuedKeyIn(t, d.cli("keys", "create", "--owner", "acme", "--scope", "data.tenant_id=42", "--json"))
	create := func(body fields) issuedKey {
		return issuedKeyIn(t, one.as(admin.Key).send(http.StatusCreated, http.MethodPost, "/eep/keys", body.json()).raw)
	}
	globex := create(fields{"owner": "globex", "sources": []string{"*"}})
	_, acmes := d.subscribeOver(two.as(acme.Key), nil)
	_, globexes := d.subscribeOver(two.as(globex.Key), nil)

	two.as(acme.Key).send(http.StatusForbidden, http.MethodPost, "/eep/keys", fields{"owner": "acme", "admin": true}.json())
	two.as(acme.Key).get(http.StatusForbidden, "/eep/keys")
	two.as(acme.Key).send(http.StatusForbidden, http.MethodDelete, "/eep/keys/"+globex.ID, nil)
	for _, query := range []string{"subscription=pause", "subscriptions=stop", "subscriptions=", "subscriptions=keep&subscriptions=delete", "a;b"} {
		two.as(admin.Key).send(http.StatusBadRequest, http.MethodDelete, "/eep/keys/"+globex.ID+"?"+query, nil)
	}
	if listed := two.as(admin.Key).get(http.StatusOK, "/eep/keys?owner=globex"); listed.Count != 1 || !strings.Contains(listed.raw, globex.ID) {
		t.Errorf("globex's keys are %s", listed.raw)
	}

	brief := create(fields{"owner": "globex", "scope": where("data.tenant_id", "eq", "globex"), "expires_in": 5})
	two.as(brief.Key).get(http.StatusOK, "/eep/subscriptions")
	d.awaitLog(second, "lack", "owner=globex", "subscriptions=1")
	awaitKeyEnded(t, brief.Key, brief.ExpiresAt, one, two)
	must(t, says(d.cli("keys", "list"), brief.ID, "expired", acme.ID, `data.tenant_id in [42`))

	must(t, says(d.cli("keys", "revoke", acme.ID, "--subscriptions", "pause"), "1 paused"))
	awaitKeyEnded(t, acme.Key, time.Now().Add(keysTakeEffect), one, two)
	two.as(admin.Key).awaitStatus(acmes.path(), "paused")
	two.as(globex.Key).awaitStatus(globexes.path(), "active")

	one.as(admin.Key).send(http.StatusNoContent, http.MethodDelete, "/eep/keys/"+globex.ID, nil)
	awaitKeyEnded(t, globex.Key, time.Now().Add(keysTakeEffect), one, two)
	two.as(admin.Key).awaitStatus(globexes.path(), "active")
	one.as(admin.Key).send(http.StatusNoContent, http.MethodDelete, "/eep/keys/"+globex.ID+"?subscriptions=delete", nil)
	two.as(admin.Key).get(http.StatusNotFound, globexes.path())

	d.stop(first)
	third, three := d.startKeyed()
	three.as(acme.Key).get(http.StatusUnauthorized, "/eep/subscriptions")
	everything := three.as(admin.Key).get(http.StatusOK, "/eep/keys").raw + d.cli("keys", "list", "--json") + first.Output() + second.Output() + third.Output()
	for _, record := range d.readAll(d.topic("keys")) {
		everything += string(record.Key) + string(record.Value)
	}
	for _, issued := range []issuedKey{admin, acme, globex, brief} {
		if strings.Contains(everything, issued.Key[len(issued.Key)-32:]) {
			t.Errorf("the key of %s is in a list, a log or the topic", issued.ID)
		}
	}
}

func TestTheKeysFileIsReadAgainAndSIGHUPEndsNothing(t *testing.T) {
	d := deploy(t, 2)
	path := writeFile(t, "keys.yaml", apiKeysFile)
	first, one := d.startKeyed("--api-keys=" + path)
	second, two := d.startKeyed("--api-keys=" + path)
	without := d.start()
	const newKey = "in-place-of-globexs-0123456"

	must(t, os.WriteFile(path, []byte(strings.Replace(apiKeysFile, globexKey, newKey, 1)), 0o600))
	awaitKeyAnswer(t, newKey, http.StatusOK, one, two)
	one.as(globexKey).get(http.StatusUnauthorized, "/eep/subscriptions")
	two.as(globexKey).get(http.StatusUnauthorized, "/eep/subscriptions")

	first.Signal(syscall.SIGHUP)
	await(t, func() error {
		if n := strings.Count(first.Output(), "read the API keys again"); n != 2 {
			return fmt.Errorf("the file was read again %d times", n)
		}
		return nil
	})
	without.Signal(syscall.SIGHUP)
	d.awaitLog(without, "SIGHUP has no effect")

	must(t, os.WriteFile(path, []byte(apiKeysFile+"  - {key: lacks-an-owner-0123456789}\n"), 0o600))
	d.awaitLog(second, "the last good one stays", "keys.yaml:6", "owner")
	two.as(newKey).get(http.StatusOK, "/eep/subscriptions")
	for _, p := range []*testbed.Processor{first, second, without} {
		d.stop(p)
	}
}

func TestWithoutTheKeysTopicAllElseRuns(t *testing.T) {
	d := deploy(t, 1, "--create-topics=false", "--api-keys="+writeFile(t, "keys.yaml", apiKeysFile))
	d.applyTopics()
	_, err := d.admin.DeleteTopic(d.context(), d.topic("keys"))
	must(t, err)
	await(t, func() error {
		if listed, err := d.admin.ListTopics(d.context()); err != nil || !listed.Has(d.topic("keys")) {
			return err
		}
		return errors.New("the topic is still there")
	})
	p, api := d.startKeyed()
	d.awaitLog(p, "a feature is off", "stored API keys", "topics apply")
	d.subscribeOver(api.as(acmeKey), nil)
	must(t, says(api.as(adminKey).get(http.StatusServiceUnavailable, "/eep/keys").raw, "stored API keys are off", "topics apply"))

	d.applyTopics()
	created := issuedKeyIn(t, d.cli("keys", "create", "--owner", "acme", "--source", "*", "--json"))
	awaitKeyAnswer(t, created.Key, http.StatusOK, api)
}

func TestAKeyRevokedWhileItsBodyIsOnTheWayDoesNothing(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, api := d.startKeyed()
	acme := issuedKeyIn(t, d.cli("keys", "create", "--owner", "acme", "--source", "*", "--json"))
	s, _ := d.subscribeOver(api.as(acme.Key), nil)
	body := s.fields.with(fields{"event_types": []string{"other"}}).json()
	conn, err := net.Dial("tcp", strings.TrimPrefix(api.base, "http://"))
	must(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	send := func(text string, want int) {
		t.Helper()
		_, err := io.WriteString(conn, text)
		must(t, err)
		reply, err := http.ReadResponse(replies, nil)
		must(t, err)
		defer reply.Body.Close()
		if reply.StatusCode != want {
			t.Fatalf("the reply is %s, want %d", reply.Status, want)
		}
	}

	// The 100 comes once the key has been let in.
	const head = "POST /eep/subscribe HTTP/1.1\r\nHost: api\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
	send(fmt.Sprintf(head, acme.Key, len(body)), http.StatusContinue)
	d.cli("keys", "revoke", acme.ID)
	awaitKeyAnswer(t, acme.Key, http.StatusUnauthorized, api)
	send(string(body), http.StatusUnauthorized)
}
