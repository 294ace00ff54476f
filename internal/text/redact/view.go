package redact

import (
	"encoding/hex"
	"encoding/json"
	"html"
	"strings"
)

// view is the text with some encodings undone. Decoding the text finds a secret however an encoder chose to
// escape it, which a list of its spellings would not.
type view struct {
	text string
	// origins has for each byte the part of the original text that it stands for.
	origins []span
}

type span struct{ start, end int32 }

func wholeView(text string) view {
	v := view{text, make([]span, len(text))}
	for i := range v.origins {
		v.origins[i] = span{int32(i), int32(i + 1)}
	}
	return v
}

type encoding struct {
	// starts holds the bytes that begin an escape.
	starts string
	// read returns what the escape at the start of text stands for, and its length, which is 0 if it is none.
	read func(text string) (decoded string, length int)
}

var encodings = []encoding{
	{`\`, readBackslash},
	{"%", readPercent},
	{"&", readEntity},
	{"\r\n", func(string) (string, int) { return "", 1 }}, // base64 is often wrapped
}

func (v view) decode(e encoding) (_ view, changed bool) {
	if !strings.ContainsAny(v.text, e.starts) {
		return v, false
	}
	text, origins := make([]byte, 0, len(v.text)), make([]span, 0, len(v.origins))
	for i := 0; i < len(v.text); {
		decoded, length := v.text[i:i+1], 1
		if strings.IndexByte(e.starts, v.text[i]) >= 0 {
			if meant, n := e.read(v.text[i:]); n > 0 {
				decoded, length, changed = meant, n, true
			}
		}
		text = append(text, decoded...)
		for range len(decoded) {
			origins = append(origins, span{v.origins[i].start, v.origins[i+length-1].end})
		}
		i += length
	}
	return view{string(text), origins}, changed
}

func readBackslash(text string) (string, int) {
	length := len(`\n`)
	switch start := strings.ToLower(text[:min(len(text), 4)]); {
	case start == `\ud8`, start == `\ud9`, start == `\uda`, start == `\udb`:
		length = len(`\ud83d\ude00`)
	case strings.HasPrefix(start, `\u`):
		length = len(`\u00e9`)
	case strings.HasPrefix(start, `\'`):
		return "'", length
	}
	var decoded string
	if len(text) < length || json.Unmarshal([]byte(`"`+text[:length]+`"`), &decoded) != nil {
		return "", 0
	}
	return decoded, length
}

func readPercent(text string) (string, int) {
	decoded, _ := hex.DecodeString(text[1:min(len(text), len("%2F"))])
	return string(decoded), len("%2F") * len(decoded)
}

func readEntity(text string) (string, int) {
	const longest = len("&#x0001F600;")
	entity := text[:strings.IndexByte(text[:min(len(text), longest)], ';')+1]
	if decoded := html.UnescapeString(entity); decoded != entity && strings.Count(entity, "&") == 1 {
		return decoded, len(entity)
	}
	return "", 0
}
