package webhook

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// lingerAfterChallenge lets the first deliveries use the challenge's token.
const lingerAfterChallenge = time.Minute

// credentials is what one subscription's "tls" and "oauth2" have become. A part that it lacks is nil.
type credentials struct {
	parse    sync.Once
	unusable error
	identity *httpwire.Identity
	tokens   *tokenSource
}

var noCredentials credentials

// keyring lets the Endpoints of one subscription share their credentials: each update makes a new one, and so does
// a challenge. Only they keep the credentials alive, so a key and a token leave memory with their subscription.
type keyring struct {
	mu       sync.Mutex
	byDigest map[[sha256.Size]byte]weak.Pointer[credentials]
}

func (c *Client) credentialsOf(e *outbound.Endpoint) *credentials {
	if e.TLS == nil && e.OAuth2 == nil {
		return &noCredentials
	}
	own := c.keyring.find(credentialsDigest(e))
	own.parse.Do(func() {
		if e.TLS != nil {
			own.identity, own.unusable = httpwire.NewIdentity(e.TLS.CA, e.TLS.Cert, e.TLS.Key)
		}
		if e.OAuth2 != nil {
			own.tokens = newTokenSource(c, e.OAuth2, own.identity.Widened())
		}
	})
	return own
}

func credentialsDigest(e *outbound.Endpoint) [sha256.Size]byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q", e.SubscriptionID, e.Owner)
	// A token that one server was given must not reach the next.
	if u, err := url.Parse(e.URL); err == nil {
		fmt.Fprintf(hash, "at %q %q", u.Scheme, u.Host)
	}
	if e.TLS != nil {
		fmt.Fprintf(hash, "tls %q", *e.TLS)
	}
	if e.OAuth2 != nil {
		fmt.Fprintf(hash, "oauth2 %q", *e.OAuth2)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

func (k *keyring) find(digest [sha256.Size]byte) *credentials {
	k.mu.Lock()
	defer k.mu.Unlock()
	found := k.byDigest[digest].Value()
	if found == nil {
		if k.byDigest == nil {
			k.byDigest = map[[sha256.Size]byte]weak.Pointer[credentials]{}
		}
		found = new(credentials)
		k.byDigest[digest] = weak.Make(found)
		runtime.AddCleanup(found, k.forget, digest)
	}
	return found
}

func (k *keyring) forget(digest [sha256.Size]byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byDigest[digest].Value() == nil { // else it was made again meanwhile
		delete(k.byDigest, digest)
	}
}

// linger keeps a token for a while after its last Endpoint has gone.
func (c *credentials) linger() {
	if c.tokens.latest() != nil {
		time.AfterFunc(lingerAfterChallenge, func() { runtime.KeepAlive(c) })
	}
}
