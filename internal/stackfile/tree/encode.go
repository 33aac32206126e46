package tree

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// Encode writes n as YAML with its keys sorted, so that equal trees give equal bytes.
func Encode(n *Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(n.yaml()), encoder.Close()); err != nil {
		return nil, fmt.Errorf("cannot encode YAML: %w", err)
	}
	return out.Bytes(), nil
}

func (n *Node) yaml() *yaml.Node {
	switch n.Kind {
	case Null:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case String:
		return textNode(n.Text)
	case List:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range n.children {
			list.Content = append(list.Content, item.yaml())
		}
		return list
	case Mapping:
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		byKey := func(a, b *Node) int { return cmp.Compare(a.Key, b.Key) }
		for _, entry := range slices.SortedFunc(slices.Values(n.children), byKey) {
			mapping.Content = append(mapping.Content, textNode(entry.Key), entry.yaml())
		}
		return mapping
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
}

// textNode writes lines as a block, except those that the emitter would not bring back intact.
func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	exotic := strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' })
	_, isBool := (&Node{Kind: String, Text: text}).AsBool()
	switch {
	case exotic, isBool, text == "<<", strings.TrimLeft(text, " \t\n") != text:
		node.Style = yaml.DoubleQuotedStyle
	case strings.Contains(text, "\n"):
		node.Style = yaml.LiteralStyle
	}
	return node
}
