package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/delivery"
	"github.com/eep-stream/eep-stream/internal/server"
	"github.com/eep-stream/eep-stream/internal/text/plural"
)

// maxRequestBytes is twice the largest batch.
const maxRequestBytes = 32 << 20

// listenCommand is also the receiver that it serves.
type listenCommand struct {
	address string
	secrets []string
	status  int
	asJSON  bool

	// mu keeps one request's lines together.
	mu  sync.Mutex
	cmd *cobra.Command
}

// receivedEvent is one line of `listen --json`.
type receivedEvent struct {
	SubscriptionID string          `json:"subscription_id"`
	WebhookID      string          `json:"webhook_id"`
	Verified       bool            `json:"verified"`
	Event          json.RawMessage `json:"event"`
}

func newListenCommand() *cobra.Command {
	l := &listenCommand{address: "127.0.0.1:8000"}
	l.cmd = &cobra.Command{
		Use:   "listen",
		Short: "Receive webhooks and print their events, for trying things",
		Long: `Receive webhooks on any path: answer the intent challenge, check each signature, and print each event as
one line of JSON. What it says about each request goes to standard error.`,
		Example: `  eep-stream listen --secret whsec_ZXhhbXBsZS1vbmx5LWV4YW1wbGUtb25seS1leGFtcGw=
  eep-stream listen --listen 127.0.0.1:8001 --reply 503    # play a subscriber that is down`,
		Args: positional(),
		RunE: l.run,
	}
	flags := l.cmd.Flags()
	flags.Var(listenAddress{&l.address}, "listen", "where to listen")
	flags.StringArrayVar(&l.secrets, "secret", nil, "a delivery `secret` to check signatures with (repeatable); without one, none is checked")
	flags.IntVar(&l.status, "reply", http.StatusOK, "the HTTP status `code` to answer deliveries with")
	addJSONFlag(l.cmd, &l.asJSON)
	return l.cmd
}

func (l *listenCommand) run(cmd *cobra.Command, _ []string) error {
	if l.status < 200 || l.status > 599 {
		return usageErrorf("--reply must be from 200 to 599")
	}
	listener, err := net.Listen("tcp", l.address)
	if err != nil {
		return fmt.Errorf("cannot listen (choose another address with --listen): %w", err)
	}
	cmd.PrintErrf("listening on http://%s\n", listener.Addr())
	if len(l.secrets) == 0 {
		cmd.PrintErrln("signatures are not checked: give the subscription's delivery_secret with --secret")
	}
	return server.Serve(cmd.Context(), listener, l)
}

func (l *listenCommand) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if delivery.AnswerChallenge(w, r) {
		l.note("answered the intent challenge")
		return
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "eep-stream listen takes webhooks by POST", http.StatusMethodNotAllowed)
		return
	}
	request := strings.TrimSpace(r.Header.Get("EEP-Subscription-Id") + " " + r.Header.Get("webhook-id"))
	envelopes, status, err := l.open(w, r)
	if err != nil {
		l.note(fmt.Sprintf("%s: refused with %d: %v", request, status, err))
		http.Error(w, err.Error(), status)
		return
	}
	if err := l.print(request, r.Header, envelopes); err != nil {
		status = http.StatusInternalServerError // not shown, so not acknowledged
	}
	w.WriteHeader(status)
}

// open returns a request's events and the status to answer with.
func (l *listenCommand) open(w http.ResponseWriter, r *http.Request) ([]json.RawMessage, int, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, http.StatusRequestEntityTooLarge, err
	}
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	if len(l.secrets) > 0 {
		if err := (delivery.Verifier{Secrets: l.secrets}).Verify(r.Header, body); err != nil {
			return nil, http.StatusUnauthorized, err
		}
	}
	envelopes, err := delivery.Envelopes(r.Header, body)
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	return envelopes, l.status, nil
}

func (l *listenCommand) note(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cmd.PrintErrln(printable(line))
}

func (l *listenCommand) print(request string, header http.Header, envelopes []json.RawMessage) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	verified, signature := len(l.secrets) > 0, "not checked"
	if verified {
		signature = "valid"
	}
	l.cmd.PrintErrf("%s: %s, signature %s, answered %d\n", printable(request), plural.Count(len(envelopes), "event"), signature, l.status)
	for _, envelope := range envelopes {
		var err error
		if l.asJSON {
			err = printJSON(l.cmd.OutOrStdout(), receivedEvent{header.Get("EEP-Subscription-Id"), header.Get("webhook-id"), verified, envelope})
		} else {
			err = printJSON(l.cmd.OutOrStdout(), envelope)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
