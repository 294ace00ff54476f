package state

import (
	"encoding/json"
	"encoding/pem"
	"strings"
	"testing"
)

func TestABadEndpointSettingGetsItsFixAndRepeatsNoCredential(t *testing.T) {
	block := func(label string, size int) string {
		text, _ := json.Marshal(string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: make([]byte, size)})))
		return string(text)
	}
	const url, id, secret = `"token_url":"https://login.example/"`, `"client_id":"app"`, `"client_secret":"hush"`
	for _, c := range []struct{ fields, pointer, words string }{
		{`"oauth2":{` + id + `,` + secret + `}`, "/oauth2/token_url", "is required"},
		{`"oauth2":{` + url + `,` + secret + `}`, "/oauth2/client_id", "is required"},
		{`"oauth2":{` + url + `,` + id + `}`, "/oauth2/client_secret", "is required"},
		{`"oauth2":{"token_url":"https://app:hush@login.example/"}`, "/oauth2/token_url", `"client_secret"`},
		{`"oauth2":{"scopes":["read write"]}`, "/oauth2/scopes/0", "without spaces"},
		{`"oauth2":"app:hush"`, "/oauth2", "object"},
		{`"tls":{}`, "/tls", "is empty"},
		{`"tls":{"key":"hush.pem"}`, "/tls/key", "not a file's name"},
		{`"tls":{"ca":` + block("PRIVATE KEY", 9) + `}`, "/tls/ca", `belongs in "key"`},
		{`"tls":{"cert":` + block("CERTIFICATE", 9) + `}`, "/tls/cert", "certificate 1 is damaged"},
		{`"tls":{"key":` + block("PRIVATE KEY", 9) + `}`, "/tls/cert", "is required"},
		{`"tls":{"key":` + block("ENCRYPTED PRIVATE KEY", 9) + `}`, "/tls/key", "passphrase"},
		{`"tls":{"key":` + block("PRIVATE KEY", maxKeyBytes+1) + `}`, "/tls/key", "4,096 bits"},
		{`"lease_seconds":299`, "/lease_seconds", "0 means no expiry"},
		{`"max_requests_per_second":0`, "/max_requests_per_second", "leave it out for no limit"},
		{`"max_requests_per_second":1e999`, "/max_requests_per_second", "above 0"},
		{`"max_requests_per_second":"10"`, "/max_requests_per_second", "a number"},
		{`"split_on":[413,399]`, "/split_on/1", "400"},
		{`"split_on":[400,401,402,403,404,405,406,407,408,409,410]`, "/split_on", "at most 10"},
	} {
		_, err := ParseSubscription("orders", recordWith(c.fields))
		if err == nil {
			t.Errorf("%.80s is accepted", c.fields)
		} else if text := err.Error(); !strings.Contains(text, c.pointer) || !strings.Contains(text, c.words) || strings.Contains(text, "hush") || strings.Contains(text, "AAAA") {
			t.Errorf("%.80s gives %q, want %q at %s", c.fields, text, c.words, c.pointer)
		}
	}
}
