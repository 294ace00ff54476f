//go:build !purego

package signature

import (
	"crypto/fips140"
	"crypto/sha256"
	"encoding/binary"
)

// state is that of SHA-256, with its words a to h in the order that the instructions want: f e b a h g d c.
type state [8]uint32

var (
	wordOrder    = [8]int{3, 2, 7, 6, 1, 0, 5, 4}
	initialState = state{0x9b05688c, 0x510e527f, 0xbb67ae85, 0x6a09e667, 0x5be0cd19, 0x1f83d9ab, 0xa54ff53a, 0x3c6ef372}

	roundConstants = [64]uint32{
		0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
		0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
		0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
		0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
		0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
		0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
		0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
		0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
	}

	canPair = hasSHAExtensions() && !fips140.Enabled()
)

func hasSHAExtensions() bool

// compress adds the same whole blocks to both states.
//
//go:noescape
func compress(states *[2]state, blocks []byte, constants *[64]uint32)

// pair is HMAC-SHA256 of one message under two keys, which is what a generated secret needs. It takes little
// longer than under one: the message is expanded once, and each key's rounds run while the other's wait for
// their results. Its twin in the tests, and on other processors, is crypto/hmac.
type pair struct {
	// inner and outer are the states after the padded keys.
	inner, outer, running [2]state
	length                int
	partial               [sha256.BlockSize]byte
}

// newPair returns nil where crypto/hmac has to do the work.
func newPair(first, second []byte) macs {
	if !canPair {
		return nil
	}
	return &pair{
		inner: [2]state{afterKey(first, 0x36), afterKey(second, 0x36)},
		outer: [2]state{afterKey(first, 0x5c), afterKey(second, 0x5c)},
	}
}

func afterKey(key []byte, pad byte) state {
	var block [sha256.BlockSize]byte
	if len(key) > len(block) {
		sum := sha256.Sum256(key)
		key = sum[:]
	}
	copy(block[:], key)
	for i := range block {
		block[i] ^= pad
	}
	states := [2]state{initialState}
	compress(&states, block[:], &roundConstants)
	return states[0]
}

func (p *pair) reset() { p.running, p.length = p.inner, 0 }

func (p *pair) add(part []byte) {
	held := p.length % sha256.BlockSize
	p.length += len(part)
	if held > 0 {
		n := copy(p.partial[held:], part)
		if held+n < sha256.BlockSize {
			return
		}
		compress(&p.running, p.partial[:], &roundConstants)
		part = part[n:]
	}
	whole := len(part) - len(part)%sha256.BlockSize
	compress(&p.running, part[:whole], &roundConstants)
	copy(p.partial[:], part[whole:])
}

func (p *pair) appendSums(sums []byte) []byte {
	inner := finish(p.running, p.partial[:p.length%sha256.BlockSize], p.length)
	for i := range inner {
		var digest [sha256.Size]byte
		outer := finish(p.outer, inner[i].appendDigest(digest[:0]), sha256.Size)
		sums = outer[i].appendDigest(sums)
	}
	return sums
}

// finish pads a message of that length after the key's block, of which rest has not been compressed yet.
func finish(states [2]state, rest []byte, length int) [2]state {
	var blocks [2 * sha256.BlockSize]byte
	blocks[copy(blocks[:], rest)] = 0x80
	end := sha256.BlockSize
	if len(rest)+1+8 > end {
		end = len(blocks)
	}
	binary.BigEndian.PutUint64(blocks[end-8:], 8*uint64(sha256.BlockSize+length))
	compress(&states, blocks[:end], &roundConstants)
	return states
}

func (s *state) appendDigest(digest []byte) []byte {
	for _, i := range wordOrder {
		digest = binary.BigEndian.AppendUint32(digest, s[i])
	}
	return digest
}
