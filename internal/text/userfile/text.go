package userfile

import (
	"bytes"
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\uFEFF"

// ReadText returns a file's text as UTF-8 with "\n" line ends and no BOM.
func ReadText(path string) ([]byte, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return decodeText(path, data)
}

func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	return data, nil
}

func decodeText(name string, data []byte) ([]byte, error) {
	if wide, unit := wideEncoding(data); wide != nil {
		if len(data)%unit != 0 {
			return nil, &Error{File: name, Cause: "the file is cut short, or is not text: save it again as UTF-8"}
		}
		var err error
		if data, err = wide.NewDecoder().Bytes(data); err != nil {
			return nil, fmt.Errorf("decoding %s: %w", name, err)
		}
	}
	data = bytes.TrimLeft(data, byteOrderMark)
	data = bytes.TrimRight(data, "\x1a") // the end-of-file mark that Windows' copy appends
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if !utf8.Valid(data) {
		// Which legacy code page it is cannot be told, and a wrong guess would change the user's values.
		at := firstInvalidByte(data)
		return nil, &Error{File: name, Line: 1 + countLines(data[:at]),
			Cause: fmt.Sprintf("byte 0x%02X is not UTF-8: save the file as UTF-8", data[at])}
	}
	return data, nil
}

// wideEncoding recognises UTF-16 and UTF-32 by their BOM or, as JSON and YAML start with ASCII, by their zero bytes.
func wideEncoding(data []byte) (wide encoding.Encoding, unitBytes int) {
	startsWith := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case len(data) < 2:
		return nil, 0
	case startsWith("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case startsWith("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case startsWith("\xff\xfe"), data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), 2
	case startsWith("\xfe\xff"), data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), 2
	}
	return nil, 0
}

func firstInvalidByte(data []byte) int {
	at := 0
	for {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size <= 1 {
			return at
		}
		at += size
	}
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
