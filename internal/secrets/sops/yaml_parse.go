package sops

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A yamlParser turns the library's nodes, which carry their comments, into ours, where a comment is an entry.
// A comment is encrypted for the path of the mapping or list that holds it, so each must land where sops puts it.
type yamlParser struct {
	count nodeCount
	// size counts the bytes of keys, values and comments, which aliases can repeat.
	size int
}

func parseYAML(text []byte) ([]*node, error) {
	if countSeparators(text) > 10*maxNodes {
		return nil, errTooMany
	}
	var p yamlParser
	var documents []*node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var source yaml.Node
		if err := decoder.Decode(&source); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, invalidYAML(err)
		}
		document, err := p.document(&source)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// countSeparators estimates the number of nodes, because the library builds them all before we can count.
// An encrypted entry has seven or eight.
func countSeparators(text []byte) int {
	count := 0
	for _, separator := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- ", ": ", "? "} {
		count += bytes.Count(text, []byte(separator))
	}
	return count
}

var yamlErrorLine = regexp.MustCompile(`^yaml: line (\d+):`)

// invalidYAML keeps only the line of the library's error, since the rest may quote the file.
func invalidYAML(err error) error {
	if match := yamlErrorLine.FindStringSubmatch(err.Error()); match != nil {
		return damaged("it is not valid YAML near line %s", match[1])
	}
	return damaged("it is not valid YAML")
}

func (p *yamlParser) document(source *yaml.Node) (*node, error) {
	body := source.Content[0]
	if body.Kind != yaml.MappingNode && body.ShortTag() != "!!null" {
		return nil, damaged("the document at line %d is not a mapping", body.Line)
	}
	root, err := p.value(body, true, 0)
	if err != nil {
		return nil, err
	}
	document := &node{kind: mappingNode}
	p.addComments(document, source.Line, source.HeadComment, source.LineComment)
	document.children = append(document.children, root.children...)
	p.addComments(document, source.Line, source.FootComment)
	return document, p.checkLimits()
}

// value converts a node. With ownComments, a mapping or list also takes in the comments around it.
func (p *yamlParser) value(source *yaml.Node, ownComments bool, depth int) (*node, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	if source.Kind == yaml.AliasNode {
		return p.value(source.Alias, true, depth)
	}
	p.count++
	p.size += len(source.Value)
	if err := p.checkLimits(); err != nil {
		return nil, err
	}
	if source.Kind == yaml.ScalarNode {
		return yamlScalar(source)
	}

	parent, fill := &node{kind: listNode, line: source.Line}, p.fillList
	if source.Kind == yaml.MappingNode {
		parent.kind, fill = mappingNode, p.fillMapping
	}
	if ownComments {
		p.addComments(parent, source.Line, source.HeadComment, source.LineComment)
	}
	if err := fill(parent, source.Content, depth+1); err != nil {
		return nil, err
	}
	if ownComments {
		p.addComments(parent, source.Line, source.FootComment)
	}
	return parent, nil
}

func (p *yamlParser) fillList(list *node, items []*yaml.Node, depth int) error {
	for _, item := range items {
		p.addComments(list, item.Line, item.HeadComment)
		p.addInlineComments(list, item)
		child, err := p.value(item, false, depth)
		if err != nil {
			return err
		}
		list.children = append(list.children, child)
		p.addComments(list, item.Line, item.FootComment)
	}
	return nil
}

func (p *yamlParser) fillMapping(mapping *node, pairs []*yaml.Node, depth int) error {
	seen := map[string]bool{}
	for i := 0; i+1 < len(pairs); i += 2 {
		key, value := pairs[i], pairs[i+1]
		name, err := p.key(key, seen)
		if err != nil {
			return err
		}
		nested := value.Kind == yaml.MappingNode || value.Kind == yaml.SequenceNode
		p.addComments(mapping, key.Line, key.HeadComment, key.LineComment)
		if !nested {
			p.addComments(mapping, value.Line, value.HeadComment)
			p.addInlineComments(mapping, value)
		}
		child, err := p.value(value, nested, depth)
		if err != nil {
			return err
		}
		child.key = name
		mapping.children = append(mapping.children, child)
		if !nested {
			p.addComments(mapping, value.Line, value.FootComment)
		}
		p.addComments(mapping, key.Line, key.FootComment)
	}
	return nil
}

func (p *yamlParser) key(source *yaml.Node, seen map[string]bool) (string, error) {
	line := source.Line
	if source.Kind == yaml.AliasNode {
		source = source.Alias
	}
	p.size += len(source.Value)
	key, err := yamlScalar(source)
	if err != nil || key.value.typ != typeString {
		return "", damaged("the key at line %d is not a string", line)
	}
	if seen[key.value.text] {
		return "", damaged("the key at line %d is repeated", line)
	}
	seen[key.value.text] = true
	return key.value.text, nil
}

func yamlScalar(source *yaml.Node) (*node, error) {
	var decoded any
	if source.Kind == yaml.ScalarNode && source.Decode(&decoded) == nil {
		if value, ok := scalarOf(decoded); ok {
			return &node{value: value, line: source.Line}, nil
		}
	}
	return nil, damaged("the value at line %d has a type that sops does not write", source.Line)
}

// addComments appends a node for each line of each block. The caller's next checkLimits reports too many.
func (p *yamlParser) addComments(parent *node, line int, blocks ...string) {
	for _, block := range blocks {
		p.size += len(block)
		for text := range strings.SplitSeq(block, "\n") {
			if text != "" && p.count.add() == nil {
				parent.children = append(parent.children, newComment(text[1:], line))
			}
		}
	}
}

func (p *yamlParser) addInlineComments(parent *node, source *yaml.Node) {
	before := len(parent.children)
	p.addComments(parent, source.Line, source.LineComment)
	for _, comment := range parent.children[before:] {
		comment.inline = true
	}
}

func (p *yamlParser) checkLimits() error {
	switch {
	case p.count > maxNodes:
		return errTooMany
	case p.size > maxOutput:
		return errTooComplex
	}
	return nil
}
