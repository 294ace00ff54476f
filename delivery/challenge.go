package delivery

import (
	"io"
	"net/http"
)

// AnswerChallenge agrees to the subscription and returns true if r is an intent challenge. Otherwise it
// writes nothing. A challenge is not signed: to agree only to some, look at its hub.topic first.
func AnswerChallenge(w http.ResponseWriter, r *http.Request) bool {
	if r.Method != http.MethodGet {
		return false
	}
	query := r.URL.Query()
	challenge := query.Get("hub.challenge")
	if query.Get("hub.mode") != "subscribe" || challenge == "" {
		return false
	}
	// Anyone can choose the challenge, so a browser must not take it for HTML.
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = io.WriteString(w, challenge) // if it does not arrive, the sender asks again
	return true
}
