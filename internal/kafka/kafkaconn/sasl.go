package kafkaconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/eep-stream/eep-stream/internal/text/userfile"
)

// The values of --kafka-sasl.
const (
	Plain       = "plain"
	ScramSHA256 = "scram-sha-256"
	ScramSHA512 = "scram-sha-512"
	OAuthBearer = "oauthbearer"
)

// tokenTimeout is below probeTimeout, so that a silent token endpoint is not taken for a silent broker.
const tokenTimeout = 4 * time.Second

// SASL holds the --kafka-sasl flags.
type SASL struct {
	Mechanism string
	// User and Password are also the client id and secret for TokenURL.
	User            string
	Password, Token Secret
	TokenURL        string
	Scopes          []string
	Extensions      map[string]string
}

// Secret is given either as a value or as the file that holds it.
type Secret struct{ Value, File string }

func (s Secret) given() bool { return s != Secret{} }

// read is called for each authentication, so that a rotated file needs no restart.
func (s Secret) read() (string, error) {
	if s.File == "" {
		return s.Value, nil
	}
	text, err := userfile.ReadText(s.File)
	if err != nil {
		return "", err
	}
	secret := strings.Trim(string(text), "\n")
	if secret == "" {
		return "", fmt.Errorf("%s is empty: it must hold the password or token", s.File)
	}
	return secret, nil
}

// Validate refuses flags that do not fit together. It reads no file.
func (s SASL) Validate() error {
	oauthFlags := s.Token.given() || s.TokenURL != "" || len(s.Scopes) > 0 || len(s.Extensions) > 0
	login := s.User != "" && s.Password.given()
	const needsLogin = " needs --kafka-sasl-user, and --kafka-sasl-password-file or EEP_KAFKA_SASL_PASSWORD"
	switch {
	case s.Password.Value != "" && s.Password.File != "":
		return errors.New("give --kafka-sasl-password (EEP_KAFKA_SASL_PASSWORD) or --kafka-sasl-password-file, not both")
	case s.Token.Value != "" && s.Token.File != "":
		return errors.New("give --kafka-sasl-token (EEP_KAFKA_SASL_TOKEN) or --kafka-sasl-token-file, not both")
	case s.Mechanism == "":
		if s.User != "" || s.Password.given() || oauthFlags {
			return errors.New("Kafka credentials are given without a mechanism: set --kafka-sasl") //nolint:staticcheck // A name.
		}
	case s.Mechanism != OAuthBearer && oauthFlags:
		return errors.New("the token, scope and extension flags need --kafka-sasl oauthbearer")
	case s.Mechanism != OAuthBearer && !login:
		return errors.New("--kafka-sasl " + s.Mechanism + needsLogin)
	case s.Mechanism != OAuthBearer:
	case s.Token.given() == (s.TokenURL != ""):
		return errors.New("--kafka-sasl oauthbearer needs exactly one of --kafka-sasl-token, --kafka-sasl-token-file and --kafka-sasl-token-url")
	case s.TokenURL == "":
		if s.User != "" || s.Password.given() || len(s.Scopes) > 0 {
			return errors.New("with --kafka-sasl oauthbearer, a user, password or scope is used only with --kafka-sasl-token-url")
		}
	case !login:
		return errors.New("--kafka-sasl-token-url" + needsLogin + ": the OAuth client's id and secret")
	case !protectsSecret(s.TokenURL):
		return errors.New("--kafka-sasl-token-url must be an https:// URL (http:// only on loopback), as the client secret is sent to it")
	}
	return nil
}

func protectsSecret(tokenURL string) bool {
	parsed, err := url.Parse(tokenURL)
	if err != nil || parsed.Host == "" {
		return false
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	return parsed.Scheme == "https" || parsed.Scheme == "http" && (address.IsLoopback() || parsed.Hostname() == "localhost")
}

// Mechanisms returns the mechanism to authenticate with, or none if SASL is off.
func (s SASL) Mechanisms() ([]sasl.Mechanism, error) {
	for _, secret := range []Secret{s.Password, s.Token} {
		if _, err := secret.read(); err != nil {
			return nil, fmt.Errorf("reading the Kafka credentials: %w", err)
		}
	}
	scramLogin := func(context.Context) (scram.Auth, error) {
		password, err := s.Password.read()
		return scram.Auth{User: s.User, Pass: password}, err
	}
	switch s.Mechanism {
	case "":
		return nil, nil
	case Plain:
		return []sasl.Mechanism{plain.Plain(func(context.Context) (plain.Auth, error) {
			password, err := s.Password.read()
			return plain.Auth{User: s.User, Pass: password}, err
		})}, nil
	case ScramSHA256:
		return []sasl.Mechanism{scram.Sha256(scramLogin)}, nil
	case ScramSHA512:
		return []sasl.Mechanism{scram.Sha512(scramLogin)}, nil
	case OAuthBearer:
		return []sasl.Mechanism{s.bearer()}, nil
	}
	return nil, fmt.Errorf("unknown SASL mechanism %q", s.Mechanism)
}

func (s SASL) bearer() sasl.Mechanism {
	nextToken := s.Token.read
	if s.TokenURL != "" {
		// Kafka ends a session when its token expires, so a token is replaced well before then.
		source := oauth2.ReuseTokenSourceWithExpiry(nil, tokenEndpoint{s}, time.Minute)
		nextToken = func() (string, error) {
			token, err := source.Token()
			if err != nil {
				return "", err
			}
			return token.AccessToken, nil
		}
	}
	return bearer{oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := nextToken()
		return oauth.Auth{Token: strings.TrimSpace(token), Extensions: s.Extensions}, err
	})}
}

// bearer explains a refused token, which franz-go reports only as an unexpected reply.
type bearer struct{ sasl.Mechanism }

func (b bearer) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, first, err := b.Mechanism.Authenticate(ctx, host)
	return bearerSession{session}, first, err
}

type bearerSession struct{ sasl.Session }

func (s bearerSession) Challenge(reply []byte) (bool, []byte, error) {
	if len(reply) > 0 {
		return false, nil, &advisedError{advice{wrongCredentials, true}, fmt.Errorf("the broker answered %.200q", reply)}
	}
	return s.Session.Challenge(reply)
}

// tokenEndpoint gets tokens by OAuth's client credentials grant.
type tokenEndpoint struct{ SASL }

func (e tokenEndpoint) Token() (*oauth2.Token, error) {
	secret, err := e.Password.read()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), tokenTimeout)
	defer cancel()
	grant := clientcredentials.Config{ClientID: e.User, ClientSecret: secret, TokenURL: e.TokenURL, Scopes: e.Scopes}
	token, err := grant.Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The reply's body is left out: it may echo the secret.
		code := refusal.Response.StatusCode
		return nil, &advisedError{
			advice{
				"--kafka-sasl-token-url gave no token: check it, the client's id and secret, and --kafka-sasl-scope",
				code < http.StatusInternalServerError && code != http.StatusTooManyRequests,
			},
			fmt.Errorf("HTTP %d %.60q", code, cmp.Or(refusal.ErrorCode, http.StatusText(code))),
		}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if err != nil {
		return nil, &advisedError{advice{words: "cannot get a token from --kafka-sasl-token-url"}, err}
	}
	if token.Expiry.IsZero() {
		token.Expiry = time.Now() // with no stated life, it would be reused for ever
	}
	return token, nil
}
