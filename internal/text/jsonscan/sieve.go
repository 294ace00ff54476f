package jsonscan

import (
	"cmp"
	"strings"
)

// sieve is a set of paths as the pass in assembly sees it. It turns away most keys and indexes that no
// path names, and knows the paths of most that one does.
type sieve struct {
	// A segment at some depth has the bit depth%8 of keys, by its keyHash, and of indexes if it may name an element.
	keys    [256]uint8
	indexes uint8
	// shortKeys has, by keyHash, one of the segments that fit.
	shortKeys [256]shortKey

	keyUses   [256][8]int32
	indexUses [8]int32
}

// shortKey is a segment and its closing quote, which fill the part of text that the mask covers.
type shortKey struct {
	text, mask   [shortKeyBytes]byte
	parent, path PathID
}

const shortKeyBytes = 16

// documentPath stands for the path zero in a shortKey and a spot, where zero means none.
const documentPath PathID = -1

// keyHash takes a key with its closing quote.
func keyHash(key string) uint8 { return key[0] + 4*key[1] + 2*key[len(key)-2] + 8*uint8(len(key)) }

// count takes note of a node that comes (+1) or goes (-1).
func (s *sieve) count(id PathID, n *node, change int32) {
	key := n.segment + `"`
	hash, bit := keyHash(key), n.depth%8
	count := func(uses *int32, bits *uint8) {
		*bits &^= 1 << bit
		if *uses += change; *uses > 0 {
			*bits |= 1 << bit
		}
	}
	count(&s.keyUses[hash][bit], &s.keys[hash])
	if mayBeIndex(n.segment) || n.segment == eachSegment {
		count(&s.indexUses[bit], &s.indexes)
	}
	switch k := &s.shortKeys[hash]; {
	case k.path == id:
		*k = shortKey{}
	case k.path == 0 && change > 0 && len(key) <= shortKeyBytes && !strings.ContainsAny(n.segment, `"\`):
		*k = shortKey{parent: cmp.Or(n.parent, documentPath), path: id}
		for i := range copy(k.text[:], key) {
			k.mask[i] = 0xff
		}
	}
}
