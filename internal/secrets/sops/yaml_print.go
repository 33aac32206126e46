package sops

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func printYAML(documents []*node) ([]byte, error) {
	var out limitedBuffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(4)
	var err error
	for i := 0; i < len(documents) && err == nil; i++ {
		err = encoder.Encode(&yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{toYAML(documents[i])}})
	}
	if err == nil {
		err = encoder.Close()
	}
	switch {
	case out.full:
		return nil, errLongOutput
	case err != nil:
		return nil, damaged("it does not decrypt to YAML")
	}
	return out.buffer.Bytes(), nil
}

// A limitedBuffer stops at maxOutput. Indentation can make the output hundreds of times the size of the input.
type limitedBuffer struct {
	buffer bytes.Buffer
	full   bool
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if b.buffer.Len()+len(data) > maxOutput {
		b.full = true
		return 0, errLongOutput
	}
	return b.buffer.Write(data)
}

func toYAML(n *node) *yaml.Node {
	if n.kind == scalarNode {
		return scalarToYAML(n.value)
	}
	out := &yaml.Node{Kind: yaml.SequenceNode}
	if n.kind == mappingNode {
		out.Kind = yaml.MappingNode
	}
	// above and beside are the comments that wait for the next entry. last is where the last entry starts.
	var above, beside []string
	var last *yaml.Node
	for _, child := range n.children {
		switch {
		case child.kind == commentNode && child.inline:
			beside = append(beside, "#"+child.value.text)
		case child.kind == commentNode:
			above = append(above, "#"+child.value.text)
		default:
			if last == nil {
				out.HeadComment, above = joinComments(above...), nil
			}
			last = addYAMLEntry(out, child, joinComments(above...), joinComments(beside...))
			above, beside = nil, nil
		}
	}
	if rest := joinComments(append(above, beside...)...); last == nil {
		out.HeadComment = rest
	} else {
		last.FootComment = rest
	}
	return out
}

// addYAMLEntry returns the node that the entry starts with: its key in a mapping, and else its value.
func addYAMLEntry(parent *yaml.Node, entry *node, above, beside string) *yaml.Node {
	value := toYAML(entry)
	value.LineComment = beside
	first := value
	if parent.Kind == yaml.MappingNode {
		first = scalarToYAML(stringScalar(entry.key))
		parent.Content = append(parent.Content, first)
	}
	first.HeadComment = joinComments(above, first.HeadComment)
	parent.Content = append(parent.Content, value)
	return first
}

func joinComments(blocks ...string) string {
	return strings.Join(slices.DeleteFunc(blocks, func(block string) bool { return block == "" }), "\n")
}

func scalarToYAML(s scalar) *yaml.Node {
	if s.text == "<<" {
		// Our release of the library would quote a merge key, and so change its meaning. The one in sops tags it.
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.TaggedStyle, Tag: "!!merge", Value: s.text}
	}
	value, _ := s.native()
	var out yaml.Node
	if err := out.Encode(value); err != nil {
		// The library cannot read back its own block for some strings, such as lines that start with a tab.
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: s.text}
	}
	return &out
}
