package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/testbed"
)

const (
	adminKey = "benchmark-only-admin-0123456789"
	// unlimitedKey is in the file, where a key has no limits, so that none of its calls is spared by a refusal.
	unlimitedKey = "benchmark-only-owner-0123456789"
	keysFile     = "keys:\n- {key: " + adminKey + ", owner: ops, admin: true}\n- {key: " + unlimitedKey + ", owner: small, sources: ['*']}\n"
	sealKey      = "benchmark-only-seal-key-01234567"
)

// keyFlags writes the files of keys that the trial needs, and returns the flags for a processor.
func (s *stage) keyFlags() (flags []string, err error) {
	if s.sealed {
		path := filepath.Join(s.workDir, "seal.keys")
		if err := os.WriteFile(path, base64.StdEncoding.AppendEncode(nil, []byte(sealKey)), 0o600); err != nil {
			return nil, err
		}
		flags = append(flags, "--seal-keys", path)
	}
	if !s.api {
		return flags, nil
	}
	addrs, err := testbed.FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(s.workDir, "keys.yaml")
	s.apiAddr = addrs[0]
	return append(flags, "--api-keys", path, "--api-listen", s.apiAddr), os.WriteFile(path, []byte(keysFile), 0o600)
}

// apiClient keeps a connection for each of many callers.
var apiClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128, IdleConnTimeout: 30 * time.Second}}

// caller calls the API with one key.
type caller struct{ addr, key string }

func (s *stage) caller(key string) caller { return caller{s.apiAddr, key} }

// call is one request, under /eep/.
type call struct {
	method, path string
	body         []byte
}

// answer has the members of every kind of reply that the benchmark reads.
type answer struct {
	code   int
	header http.Header
	text   []byte

	ID     string `json:"subscription_id"`
	Key    string `json:"key"`
	Count  int    `json:"count"`
	Detail string `json:"detail"`
}

func (c caller) send(ctx context.Context, asked call) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, asked.method, "http://"+c.addr+"/eep/"+asked.path, bytes.NewReader(asked.body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	return apiClient.Do(request)
}

func (c caller) try(ctx context.Context, asked call) (answer, error) {
	reply, err := c.send(ctx, asked)
	if err != nil {
		return answer{}, err
	}
	defer reply.Body.Close()
	return readAnswer(reply)
}

func readAnswer(reply *http.Response) (_ answer, err error) {
	a := answer{code: reply.StatusCode, header: reply.Header}
	// A long reply shows large filters. Parsing it would take CPU from the processor, and only its id is needed.
	const mostParsed = 64 << 10
	if a.text, err = io.ReadAll(io.LimitReader(reply.Body, mostParsed)); err != nil || len(a.text) == 0 {
		return a, err
	}
	if len(a.text) < mostParsed {
		return a, json.Unmarshal(a.text, &a)
	}
	_, rest, _ := bytes.Cut(a.text, []byte(`"subscription_id":"`))
	id, _, _ := bytes.Cut(rest, []byte(`"`))
	a.ID = string(id)
	_, err = io.Copy(io.Discard, reply.Body)
	return a, err
}

// must is try for a call that has to succeed.
func (c caller) must(ctx context.Context, asked call) (answer, error) {
	a, err := c.try(ctx, asked)
	if err == nil && a.code/100 != 2 {
		err = asked.unexpected(a)
	}
	return a, err
}

func (c call) unexpected(a answer) error {
	return fmt.Errorf("%s /eep/%.200s answers %d: %.300s", c.method, c.path, a.code, a.text)
}

// newKey is the body of POST /eep/keys.
type newKey struct {
	Owner   string         `json:"owner"`
	Sources []string       `json:"sources"`
	Scope   *filter.Filter `json:"scope,omitempty"`
	Limits  map[string]int `json:"limits,omitempty"`
}

// admit makes a key in the topic, and waits until it works.
func (s *stage) admit(ctx context.Context, key newKey) (caller, error) {
	created, err := s.caller(adminKey).must(ctx, call{http.MethodPost, "keys", encoded(key)})
	if err != nil {
		return caller{}, err
	}
	c := s.caller(created.Key)
	return c, s.await(ctx, 50*time.Millisecond, func() error {
		_, err := c.must(ctx, listCall)
		return err
	})
}

func encoded[T any](value T) []byte {
	text, _ := json.Marshal(value) // the benchmark's own types have nothing that could fail
	return text
}

var listCall = call{method: http.MethodGet, path: "subscriptions?limit=1000"}

func testCall(id string) call {
	return call{method: http.MethodPost, path: "subscriptions/" + id + "/test"}
}

func seekCall(id string) call {
	return call{http.MethodPatch, "subscriptions/" + id, []byte(`{"seek":{"to":"earliest"}}`)}
}

func searchCall(id string) call {
	return call{method: http.MethodGet, path: "subscriptions/" + id + "/delivery-log?limit=1000"}
}
