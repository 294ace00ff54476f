package httpwire

import (
	"bufio"
	"bytes"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func startFor(rawURL string) (Origin, []byte, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return Origin{}, nil, err
	}
	to, err := OriginOf(u)
	if err != nil {
		return to, nil, err
	}
	head, err := new(Client).AppendStart(nil, http.MethodPost, to, u)
	return to, head, err
}

func TestStartOfARequest(t *testing.T) {
	for rawURL, want := range map[string][3]string{
		"https://a.invalid":                 {"a.invalid:443", "/", "a.invalid"},
		"http://a.invalid:81/%7e x?q= 1#no": {"a.invalid:81", "/~%20x?q=%201", "a.invalid:81"},
		"http://bücher.invalid/?z=%7e&a":    {"xn--bcher-kva.invalid:80", "/?z=%7e&a", "xn--bcher-kva.invalid"},
		"https://a.invalid/é?q=é":           {"a.invalid:443", "/%C3%A9?q=%C3%A9", "a.invalid"},
		"https://[2001:db8::1%25eth0]:8/":   {"[2001:db8::1%eth0]:8", "/", "[2001:db8::1]:8"},
	} {
		to, head, err := startFor(rawURL)
		if to.address != want[0] || string(head) != "POST "+want[1]+" HTTP/1.1\r\nHost: "+want[2]+"\r\n" {
			t.Errorf("%s: %s, %q, %v", rawURL, to.address, head, err)
		}
	}
}

func FuzzNothingCanBeInjected(f *testing.F) {
	for _, field := range [][2]string{{"A", " b "}, {"A", "b\r\nC: d"}, {"A: b\r\nC", "d"}, {"Content-Length", "5"}, {"hOst", "x"}, {"", ""}} {
		f.Add("https://a.invalid/a b?c d", field[0], field[1])
	}
	f.Add("ftp://a.invalid/%0d%0a", "A", "b")
	f.Fuzz(func(t *testing.T, rawURL, name, value string) {
		_, head, err := startFor(rawURL)
		if err == nil {
			head, err = AppendField(head, name, value)
		}
		if err != nil {
			return
		}
		r, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(append(head, "\r\n"...))))
		if err != nil || bytes.Count(head, []byte("\n")) != 3 || r.Header.Get(name) != strings.Trim(value, " \t") || r.Body != http.NoBody {
			t.Fatalf("%q: %v", head, err)
		}
	})
}
