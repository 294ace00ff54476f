package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// ErrNotYAML is for the little that JSON can hold and YAML cannot, such as a repeated key.
var ErrNotYAML = errors.New("YAML cannot hold it exactly")

// YAML writes a valid JSON object as a document that Parse reads back with the same order, digits and text.
func YAML(object []byte) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(yamlNode(object)), encoder.Close()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotYAML, err)
	}
	back, err := Parse("written.yaml", text.Bytes())
	if err != nil || len(back) != 1 || !jsonscan.Same(back[0].JSON, object) {
		return nil, ErrNotYAML
	}
	return text.Bytes(), nil
}

func yamlNode(value []byte) *yaml.Node {
	switch value[0] {
	case '{':
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		for member := range jsonscan.Members(value) {
			mapping.Content = append(mapping.Content, yamlText(string(member.Name)), yamlNode(member.Value))
		}
		return mapping
	case '[':
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, element := range jsonscan.Elements(value) {
			list.Content = append(list.Content, yamlNode(element))
		}
		if !slices.ContainsFunc(list.Content, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode }) {
			list.Style = yaml.FlowStyle
		}
		return list
	case '"':
		return yamlText(string(jsonscan.Text(value)))
	}
	scalar := &yaml.Node{Kind: yaml.ScalarNode, Value: string(value)}
	if scalar.ShortTag() == "!!str" {
		scalar.Tag = "!!float" // a number too large for a float64
	}
	return scalar
}

func yamlText(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// PEM reads best as a block. The encoder's blocks lose some other white space, and it leaves << bare.
	pem := strings.HasPrefix(text, "-----BEGIN ")
	if text == "<<" || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && (r != '\n' || !pem) }) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
