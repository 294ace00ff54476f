package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func plainHeader(keys [][]byte, id string, body []byte) string {
	var signatures []string
	for _, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + ".1700000000." + string(body)))
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	return strings.Join(signatures, " ")
}

func checkSigner(t *testing.T, signer *Signer, keys [][]byte, id string, body []byte, partSize int) {
	t.Helper()
	signer.Start(id, []byte("1700000000"))
	for part := range slices.Chunk(body, partSize) {
		signer.Add(part)
	}
	if got, want := signer.Header(), plainHeader(keys, id, body); got != want {
		t.Fatalf("keys %x, id %q, %d bytes in parts of %d:\n got %s\nwant %s", keys, id, len(body), partSize, got, want)
	}
}

func TestReusedSignerAgreesWithCryptoHMACAtEveryLength(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	some := func(n int) []byte {
		bytes := make([]byte, n)
		_, _ = source.Read(bytes)
		return bytes
	}
	for keyLength := range 2*sha256.BlockSize + 2 {
		keys := [][]byte{some(keyLength), some(random.IntN(100)), some(32), some(64)}[:1+(keyLength+1)%4]
		signer := NewSigner(keys)
		for length := range 3 * sha256.BlockSize {
			checkSigner(t, signer, keys, "msg_1", some(length), 1+random.IntN(200))
		}
		checkSigner(t, signer, keys, string(some(random.IntN(300))), some(random.IntN(200<<10)), 1<<20)
	}
}

func FuzzSignerAgreesWithCryptoHMAC(f *testing.F) {
	f.Add([]byte("first"), []byte("second"), "msg_1", []byte("{}"), uint8(0))
	f.Fuzz(func(t *testing.T, first, second []byte, id string, body []byte, partSize uint8) {
		keys := [][]byte{first, second}
		checkSigner(t, NewSigner(keys), keys, id, body, 1+int(partSize))
	})
}

func BenchmarkSigner(b *testing.B) {
	for _, size := range []int{600, 60_000} {
		for keys := 1; keys <= 2; keys++ {
			b.Run(fmt.Sprintf("bytes=%d/keys=%d", size, keys), func(b *testing.B) {
				signer, body := NewSigner(slices.Repeat([][]byte{[]byte("key")}, keys)), make([]byte, size)
				header, timestamp := make([]byte, 0, 128), []byte("1700000000")
				b.ReportAllocs()
				for b.Loop() {
					signer.Start("msg_1", timestamp)
					signer.Add(body)
					signer.AppendHeader(header)
				}
			})
		}
	}
}
