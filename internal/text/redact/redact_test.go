package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func jsonText(text string) string {
	quoted, _ := json.Marshal(text)
	return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "/", `\/`)
}

func eachByte(format string) func(string) string {
	return func(text string) (encoded string) {
		for _, c := range []byte(text) {
			encoded += fmt.Sprintf(format, c)
		}
		return encoded
	}
}

func base64Text(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

var echoes = map[string]func(string) string{
	"plain":           func(text string) string { return text },
	"upper case":      strings.ToUpper,
	"JSON":            jsonText,
	"JSON in JSON":    func(text string) string { return jsonText(jsonText(text)) },
	"all \\u":         eachByte(`\u%04X`),
	"query":           url.QueryEscape,
	"path":            url.PathEscape,
	"all %":           eachByte("%%%02x"),
	"JSON in a query": func(text string) string { return url.QueryEscape(jsonText(text)) },
	"HTML":            html.EscapeString,
	"base64":          base64Text,
	"base64 in JSON":  func(text string) string { return jsonText(base64Text(text)) },
	"base64 in a URL": func(text string) string { return url.QueryEscape(base64Text(text)) },
	"base64, wrapped": func(text string) string {
		return regexp.MustCompile(".{13}").ReplaceAllString(base64Text(text), "$0\r\n")
	},
	"UTF-16, as ASCII": eachByte("%c\x00"),
}

// Wherever the limit or the end of the reading falls, nothing of the secret stays.
func TestNoEchoSurvivesAnyCut(t *testing.T) {
	const secret, before = `s3/cr+et "of" <the&tests>%41\ok?~~`, "got: "
	for name, echo := range echoes {
		text := before + echo(secret)
		if got := Excerpt(text+", sorry", false, 1024, []string{secret}); got != before+Mark+", sorry" {
			t.Errorf("%s: %q", name, got)
		}
		for end := len(before) + 1; end <= len(text); end++ {
			limited, broken := Excerpt(text, false, end, []string{secret}), Excerpt(text[:end], true, 1024, []string{secret})
			if !strings.HasPrefix(before+Mark, limited) || !strings.HasPrefix(before+Mark, strings.TrimRight(broken, "\r\n")) {
				t.Errorf("%s, cut at %d: %q by the limit, %q by the reading", name, end, limited, broken)
			}
		}
	}
}

func TestSecretWithinTheBase64OfALongerText(t *testing.T) {
	const secret = "t0ken???>>>of-the_tests"
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for shift := range 3 {
			text := encoding.EncodeToString([]byte(strings.Repeat("x", 3+shift) + secret + "end"))
			start, end, found := strings.Cut(Excerpt(text, false, 1024, []string{secret}), Mark)
			if !found || len(start) > 7 || len(end) > 7 {
				t.Errorf("%s leaves %q and %q", text, start, end)
			}
		}
	}
}

func TestWhatStays(t *testing.T) {
	secrets := []string{"", "1", "application/json", "0123456789abcdefghij", "é😀-pässword"}
	for text, want := range map[string]string{
		"error 1001 in v1: version 1":      "error 1001 in v1: version " + Mark,
		"application error":                "application error",
		"token 0123456789abcdefg... ends":  "token " + Mark + "... ends",
		`\u00e9\ud83d\ude00-p\u00e4ssword`: Mark,
		"bad \xff\xfe bytes\n100% &x; \\":  "bad \uFFFD bytes\n100% &x; \\",
		strings.Repeat("€", 20):            strings.Repeat("€", 13),
	} {
		if got := Excerpt(text, false, 40, secrets); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestTextThatIsAllMatchesIsHiddenWhole(t *testing.T) {
	var secrets []string
	for i := range 100 {
		secrets = append(secrets, fmt.Sprint(strings.Repeat("a", anchorBytes), i))
	}
	if got := Excerpt(strings.Repeat("a", 2000)+" "+secrets[99], false, 4096, secrets); got != Mark {
		t.Errorf("got %q", got)
	}
}

func TestAnyTextGivesValidUTF8WithinTheLimit(t *testing.T) {
	pieces := []string{`\`, `\u`, `\ud83d`, "%", "%2", "&", "&amp;", "&#", ";", "\xe2\x82", "€", "\n", "\x00", "a", "1", " ", "secret-secret"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text, limit := "", random.IntN(40)
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		got := Excerpt(text, random.IntN(2) == 0, limit, []string{"secret-secret", "1", "€"})
		if !utf8.ValidString(got) || len(got) > limit || strings.Contains(got, "secret-secret") {
			t.Fatalf("%q within %d gives %q", text, limit, got)
		}
	}
}
