package userfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxYAMLDepth = 512
	// Aliases may grow a file by this factor, plus an allowance for small files.
	aliasGrowth    = 100
	aliasAllowance = 1 << 20
)

// What text copied from a web page or a chat brings with it.
const (
	noBreakSpace    = "\u00a0"
	hasNoBreakSpace = "the line has a no-break space (U+00A0): type a plain space in its place"
	markdownFence   = "remove the Markdown ``` lines around the text"
)

// parseYAML converts each non-empty document to JSON.
func parseYAML(name string, text []byte) ([]placed, error) {
	var values []placed
	budget := aliasGrowth*len(text) + aliasAllowance
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, yamlError(name, text, err)
		}
		if len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null" {
			continue
		}
		root := document.Content[0]
		writer := jsonWriter{file: name, line: root.Line, budget: budget}
		if err := writer.value(root, 0); err != nil {
			return nil, err
		}
		budget = writer.budget
		values = append(values, placed{text: writer.out, line: root.Line})
	}
}

var yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func yamlError(name string, text []byte, err error) error {
	cause := yamlErrorLine.ReplaceAllString(err.Error(), "")
	lines := bytes.SplitAfter(text, []byte("\n"))
	line := faultyLine(lines, err)
	switch content := string(lines[line-1]); {
	case strings.Contains(content[:len(content)-len(strings.TrimLeft(content, " \t"))], "\t"):
		cause = "the line is indented with a tab: use spaces"
	case strings.HasPrefix(content, "```"):
		cause = markdownFence
	case strings.Contains(content, noBreakSpace), line > 1 && bytes.Contains(lines[line-2], []byte(":"+noBreakSpace)):
		if !strings.Contains(content, noBreakSpace) {
			line--
		}
		cause = hasNoBreakSpace
	case strings.Contains(cause, "unknown anchor"), strings.Contains(cause, "alphabetic or numeric") && strings.Contains(content, "*"):
		cause = `a value that starts with * needs quotes, as in "*", unless it names an &anchor above`
	case strings.Contains(cause, "did not find expected ','") && strings.Contains(content, "${"):
		cause = `inside { } or [ ], a value with a variable needs quotes, as in "${NAME}"`
	case strings.Contains(cause, "mapping values are not allowed"), strings.Contains(cause, "did not find expected key"):
		cause += `: check the indentation, and put quotes around a value that holds ": "`
	}
	return &Error{File: name, Line: line, Cause: "not valid YAML: " + cause}
}

// faultyLine finds the fewest leading lines that fail as the whole file did. The parser's own line number is often
// that of the enclosing block, and sometimes absent.
func faultyLine(lines [][]byte, failure error) int {
	low, high := 1, len(lines)
	for low < high {
		middle := (low + high) / 2
		decoder := yaml.NewDecoder(bytes.NewReader(bytes.Join(lines[:middle], nil)))
		var err error
		for err == nil {
			err = decoder.Decode(new(yaml.Node))
		}
		if err.Error() == failure.Error() {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// jsonWriter writes YAML nodes as JSON, breaking lines so that each stays on its line of the file.
type jsonWriter struct {
	file   string
	out    []byte
	line   int
	budget int
}

func (w *jsonWriter) errorf(node *yaml.Node, format string, args ...any) error {
	return &Error{File: w.file, Line: node.Line, Cause: fmt.Sprintf(format, args...)}
}

func (w *jsonWriter) moveTo(node *yaml.Node) {
	for ; w.line < node.Line; w.line++ {
		w.out = append(w.out, '\n')
	}
}

// spend stops aliases that refer to themselves or multiply without end.
func (w *jsonWriter) spend(node *yaml.Node, depth int) error {
	if w.budget -= 1 + len(node.Value); w.budget < 0 || depth > maxYAMLDepth {
		return w.errorf(node, "the document is nested too deeply, or its aliases repeat too much")
	}
	return nil
}

func (w *jsonWriter) value(node *yaml.Node, depth int) error {
	if err := w.spend(node, depth); err != nil {
		return err
	}
	w.moveTo(node)
	switch node.Kind {
	case yaml.AliasNode:
		return w.value(node.Alias, depth+1)
	case yaml.MappingNode:
		w.out = append(w.out, '{')
		err := w.members(node, map[string]bool{}, depth)
		w.out = append(w.out, '}')
		return err
	case yaml.SequenceNode:
		w.out = append(w.out, '[')
		for i, element := range node.Content {
			if i > 0 {
				w.out = append(w.out, ',')
			}
			if err := w.value(element, depth+1); err != nil {
				return err
			}
		}
		w.out = append(w.out, ']')
		return nil
	default:
		return w.scalar(node)
	}
}

// members writes a mapping's own pairs that are not yet written, then those that its "<<" keys merge in.
func (w *jsonWriter) members(mapping *yaml.Node, written map[string]bool, depth int) error {
	var merged []*yaml.Node
	firstLine := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if err := w.spend(key, depth); err != nil {
			return err
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			return w.errorf(key, "a field's name must be plain text: put quotes around a value that starts with { or [")
		case key.Style == 0 && strings.HasPrefix(key.Value, noBreakSpace):
			return w.errorf(key, hasNoBreakSpace)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
			continue
		case firstLine[key.Value] > 0:
			return w.errorf(key, "field %q is repeated from line %d: remove one, or put a line of --- between two documents",
				key.Value, firstLine[key.Value])
		}
		firstLine[key.Value] = key.Line
		if written[key.Value] {
			continue
		}
		if len(written) > 0 {
			w.out = append(w.out, ',')
		}
		written[key.Value] = true
		w.moveTo(key)
		w.text(key.Value)
		w.out = append(w.out, ':')
		if err := w.value(value, depth+1); err != nil {
			return err
		}
	}
	return w.merge(merged, written, depth+1)
}

func (w *jsonWriter) merge(sources []*yaml.Node, written map[string]bool, depth int) error {
	for _, source := range sources {
		err := w.spend(source, depth)
		switch {
		case err != nil:
		case source.Kind == yaml.AliasNode:
			err = w.merge([]*yaml.Node{source.Alias}, written, depth+1)
		case source.Kind == yaml.SequenceNode:
			err = w.merge(source.Content, written, depth+1)
		case source.Kind == yaml.MappingNode:
			err = w.members(source, written, depth)
		default:
			err = w.errorf(source, "<< must be given an object, or an alias of one")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *jsonWriter) scalar(node *yaml.Node) error {
	switch tag := node.ShortTag(); tag {
	case "!!null":
		w.out = append(w.out, "null"...)
	case "!!bool":
		w.out = strconv.AppendBool(w.out, strings.EqualFold(node.Value, "true"))
	case "!!int", "!!float":
		number, ok := jsonNumber(node.Value)
		if !ok {
			// The value is not shown: it may be a secret that wants quotes.
			return w.errorf(node, "the value in column %d is not clearly a number or text: "+
				"put quotes around text, and write a number in plain digits without leading zeros", node.Column)
		}
		w.out = append(w.out, number...)
	case "!!str", "!!timestamp", "!!merge":
		w.text(node.Value)
	default:
		return w.errorf(node, "YAML tags are not supported: put quotes around a value that starts with !")
	}
	return nil
}

func (w *jsonWriter) text(s string) {
	buffer := bytes.NewBuffer(w.out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	w.out = bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

var (
	decimal  = regexp.MustCompile(`^(-?)(0|[1-9][0-9]*)?(?:\.([0-9]*))?([eE][-+]?[0-9]+)?$`)
	prefixed = regexp.MustCompile(`^-?0[xob]`)
)

// jsonNumber respells a YAML number without passing it through a float. It refuses infinities, and leading zeros,
// which make 010 eight in one version of YAML and ten in the next.
func jsonNumber(spelt string) (string, bool) {
	spelt = strings.ReplaceAll(strings.TrimPrefix(spelt, "+"), "_", "")
	if prefixed.MatchString(spelt) {
		whole, ok := new(big.Int).SetString(spelt, 0)
		return whole.String(), ok
	}
	parts := decimal.FindStringSubmatch(spelt)
	if parts == nil || parts[2]+parts[3] == "" {
		return "", false
	}
	sign, whole, fraction, exponent := parts[1], parts[2], parts[3], parts[4]
	if whole == "" {
		whole = "0"
	}
	if fraction != "" {
		fraction = "." + fraction
	}
	return sign + whole + fraction + exponent, true
}
