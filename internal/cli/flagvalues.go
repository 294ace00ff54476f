package cli

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// byteSize is a flag value such as 256MiB.
type byteSize[T int | int64] struct{ bytes *T }

var (
	sizeForm  = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) ?([a-z]*)$`)
	sizeUnits = map[string]float64{
		"": 1, "b": 1,
		"kb": 1e3, "mb": 1e6, "gb": 1e9,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
		"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30,
	}
)

func (s byteSize[T]) Set(text string) error {
	parts := sizeForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil || sizeUnits[parts[2]] == 0 {
		return errors.New("write a number of bytes, or a size such as 512KiB, 256MiB or 1GB")
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	size := math.Round(number * sizeUnits[parts[2]])
	if err != nil || size < 1 || size > 1<<50 {
		return errors.New("the size is out of range")
	}
	*s.bytes = T(size)
	return nil
}

func (s byteSize[T]) String() string {
	size, unit := int64(*s.bytes), ""
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, larger
	}
	return strconv.FormatInt(size, 10) + unit
}

func (byteSize[T]) Type() string { return "size" }

// delays is a flag value such as 5s,30s,2m.
type delays struct{ list *[]time.Duration }

func (d delays) Set(text string) error {
	var list []time.Duration
	for part := range strings.SplitSeq(text, ",") {
		delay, err := time.ParseDuration(strings.TrimSpace(part))
		if err != nil || delay <= 0 {
			return errors.New("write positive durations with commas between, such as 5s,30s,2m,1h")
		}
		list = append(list, delay)
	}
	*d.list = list
	return nil
}

func (d delays) String() string {
	parts := make([]string, len(*d.list))
	for i, delay := range *d.list {
		parts[i] = delay.String()
		for _, whole := range []string{"m0s", "h0m"} {
			if strings.HasSuffix(parts[i], whole) {
				parts[i] = parts[i][:len(parts[i])-2]
			}
		}
	}
	return strings.Join(parts, ",")
}

func (delays) Type() string { return "durations" }

// networks is a repeatable flag value of address ranges. A lone address is the range of itself.
type networks struct{ list *[]netip.Prefix }

func (n networks) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		network, err := netip.ParsePrefix(part)
		if address, addressErr := netip.ParseAddr(part); addressErr == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return errors.New("write an address range such as 10.0.0.0/8 or fd00::/8")
		}
		*n.list = append(*n.list, network.Masked())
	}
	return nil
}

func (n networks) String() string {
	parts := make([]string, len(*n.list))
	for i, network := range *n.list {
		parts[i] = network.String()
	}
	return strings.Join(parts, ",")
}

func (networks) Type() string { return "CIDR" }

// commaList is a repeatable flag value that joins what it is given with commas.
type commaList struct{ joined *string }

func (l commaList) Set(text string) error {
	if *l.joined != "" {
		text = *l.joined + "," + text
	}
	*l.joined = text
	return nil
}

func (l commaList) String() string { return *l.joined }

func (commaList) Type() string { return "string" }

// listenAddress is a flag value of the form HOST:PORT.
type listenAddress struct{ address *string }

func (a listenAddress) Set(text string) error {
	_, port, err := net.SplitHostPort(text)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return errors.New("write HOST:PORT, such as 127.0.0.1:8080; :8080 is every interface, and port 0 any free one")
	}
	*a.address = text
	return nil
}

func (a listenAddress) String() string { return *a.address }

func (listenAddress) Type() string { return "HOST:PORT" }

// choice is a flag value that is one of a few words.
type choice[T ~string] struct {
	chosen *T
	words  []string
}

// addChoiceFlag adds a flag whose words are checked, listed in the help and offered by shell completion.
func addChoiceFlag[T ~string](cmd *cobra.Command, chosen *T, name, usage string, words ...string) {
	cmd.Flags().Var(choice[T]{chosen, words}, name, usage+": "+strings.Join(words, ", "))
	// This fails only for a flag that does not exist or is registered twice.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice[T]) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains(c.words, text) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	*c.chosen = T(text)
	return nil
}

func (c choice[T]) String() string { return string(*c.chosen) }

func (choice[T]) Type() string { return "word" }
