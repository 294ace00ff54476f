package webhook

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// maxWebhookID is well below the 8 KiB at which common servers refuse a header.
const maxWebhookID = 4096

// webhookID is equal on every attempt of a batch, whichever processor makes it.
func webhookID(b outbound.Batch) string {
	switch {
	case b.Endpoint.Batched:
	case b.Endpoint.UniqueIDs:
		return hashedID("msg_", appendSourceAndID(make([]byte, 0, 256), b.Source(b.Events[0]), b.Events[0].ID))
	default:
		return eventWebhookID(b.Events[0].ID)
	}
	identity := make([]byte, 0, 512)
	for _, name := range []string{b.Endpoint.SubscriptionID, b.Topic} {
		identity = append(binary.AppendUvarint(identity, uint64(len(name))), name...)
	}
	identity = binary.AppendVarint(identity, b.Epoch)
	identity = binary.AppendVarint(identity, int64(b.Partition))
	previous := int64(0)
	for _, e := range b.Events {
		identity = binary.AppendVarint(identity, e.Offset-previous)
		previous = e.Offset
		if b.Endpoint.UniqueIDs {
			// Offsets alone come again in another cluster, or in a topic that is made anew.
			identity = appendSourceAndID(identity, b.Source(e), e.ID)
		}
	}
	return hashedID("batch_", identity)
}

// appendSourceAndID puts its length before each, so that no two pairs give the same bytes. Receivers store the
// ids made from this, so it must never change.
func appendSourceAndID(identity, source, id []byte) []byte {
	for _, text := range [][]byte{source, id} {
		identity = append(append(strconv.AppendInt(identity, int64(len(text)), 10), ':'), text...)
	}
	return identity
}

func eventWebhookID(eventID []byte) string {
	id := append(make([]byte, 0, 128), "msg_"...)
	for i, c := range eventID[:min(len(eventID), maxWebhookID)] {
		// HTTP drops a space at the end of a value, which would break the signature.
		if c < ' ' || c > '~' || c == ' ' && i == len(eventID)-1 {
			id = appendPercent(id, c)
		} else {
			id = append(id, c)
		}
	}
	if len(id) > maxWebhookID {
		return hashedID("msg_sha256_", eventID)
	}
	return string(id)
}

func hashedID(prefix string, identity []byte) string {
	sum := sha256.Sum256(identity)
	return string(hex.AppendEncode(append(make([]byte, 0, 64), prefix...), sum[:16]))
}

func appendPercent(dst []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '%', digits[c>>4], digits[c&0xf])
}
