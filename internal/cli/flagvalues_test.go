package cli

import (
	"net/netip"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func freshFlagValues() map[string]pflag.Value {
	return map[string]pflag.Value{
		"size":     byteSize[int64]{new(int64)},
		"delays":   delays{new([]time.Duration)},
		"networks": networks{new([]netip.Prefix)},
		"address":  listenAddress{new(string)},
	}
}

// flagSpellings gives what each text is read as; "" means that it is refused.
var flagSpellings = map[string]map[string]string{
	"size": {
		"256MiB": "256MiB", "256 mib": "256MiB", "256Mi": "256MiB", "1.5GiB": "1536MiB", "1MB": "1000000", "4096": "4KiB",
		"0": "", "-1": "", "256M": "", "1,024": "", "99999999GiB": "",
	},
	"delays":   {"5s, 30s,120s,1h,90m,10m10s,50ms": "5s,30s,2m,1h,1h30m,10m10s,50ms", "": "", "5s,": "", "0s": "", "5": ""},
	"networks": {"10.1.2.3/8, ::1,192.0.2.7": "10.0.0.0/8,::1/128,192.0.2.7/32", "10.0.0.0/33": "", "localhost": ""},
	"address":  {":0": ":0", "[::1]:80": "[::1]:80", "80": "", "host:99999": ""},
}

func TestFlagValues(t *testing.T) {
	for kind, spellings := range flagSpellings {
		for text, want := range spellings {
			value := freshFlagValues()[kind]
			if err := value.Set(text); (err != nil) != (want == "") || err == nil && value.String() != want {
				t.Errorf("%s %q: got %q, %v; want %q", kind, text, value, err, want)
			}
		}
	}
}

func FuzzFlagValuesReadWhatTheyPrint(f *testing.F) {
	for _, spellings := range flagSpellings {
		for text := range spellings {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for kind, value := range freshFlagValues() {
			if value.Set(text) != nil {
				continue
			}
			again := freshFlagValues()[kind]
			if err := again.Set(value.String()); err != nil || again.String() != value.String() {
				t.Errorf("%s %q prints as %q, which reads as %q, %v", kind, text, value, again, err)
			}
		}
	})
}
