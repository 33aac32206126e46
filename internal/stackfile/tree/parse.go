package tree

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on one file. They bound the time and memory that bad input can take.
const (
	MaxBytes = 4 << 20
	MaxDepth = 64
	// MaxValues and MaxExpandedBytes apply with every alias written out.
	MaxValues        = 500_000
	MaxExpandedBytes = 16 << 20
)

// Parse reads a file that holds one mapping. Its name is used only in messages.
func Parse(file string, data []byte) (*Node, error) {
	return parse(&reader{start: Position{File: file, Line: 1}}, data)
}

// ParseEmbedded reads the document that the String n holds. Lines are those of
// n's own file: exact in a `|` block, and otherwise the line of n.
func ParseEmbedded(n *Node) (*Node, error) {
	r := &reader{start: n.Position, pinned: true}
	if first, block := n.value.(blockStart); block {
		r.start.Line, r.pinned = int(first), false
	}
	return parse(r, []byte(n.Text))
}

// blockStart is the line on which the text of a `|` block begins.
type blockStart int

// reader turns the parser's nodes into ours, and keeps count against the limits.
type reader struct {
	start  Position
	pinned bool

	values, bytes int
	// alias is the outermost one being expanded: the line to blame for the size.
	alias *yaml.Node
}

func (r *reader) at(line int) Position {
	if r.pinned {
		return r.start
	}
	return Position{File: r.start.File, Line: r.start.Line + line - 1}
}

func parse(r *reader, data []byte) (*Node, error) {
	if len(data) > MaxBytes {
		return nil, r.start.Errorf("the file has more than %d bytes; split the stack", MaxBytes)
	}
	text, err := Text(r.start.File, data)
	if err != nil {
		return nil, err
	}
	// The parser cannot be stopped half way, so a file with far too many values is refused first.
	if bytes.Count(text, []byte(","))+bytes.Count(text, []byte("\n")) > MaxValues {
		return nil, r.start.Errorf("the file has more than %d lines and values; split the stack", MaxValues)
	}
	document, err := r.document(jsonAsYAML(text))
	if err != nil {
		return nil, err
	}
	root, err := r.node(document, 0)
	if err != nil {
		return nil, err
	}
	if root.Kind != Mapping {
		return nil, root.Errorf("the file is %s; write a mapping, with lines like `services:`", root.Kind)
	}
	return root, nil
}

// document returns the only document that is not empty.
func (r *reader) document(text []byte) (*yaml.Node, error) {
	var found *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && found == nil:
			return nil, r.start.Errorf("the file is empty; give it some services")
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			line, cause := explain(text, err)
			return nil, r.at(line).Errorf("%s", cause)
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case found != nil:
			return nil, r.at(document.Line).Errorf("a second document starts here; put each in a file of its own")
		default:
			found = document.Content[0]
		}
	}
}

func (r *reader) node(source *yaml.Node, depth int) (*Node, error) {
	if err := r.count(source, depth); err != nil {
		return nil, err
	}
	if source.Kind == yaml.AliasNode {
		if r.alias == nil {
			r.alias = source
			defer func() { r.alias = nil }()
		}
		return r.node(source.Alias, depth)
	}
	n := &Node{Position: r.at(source.Line)}
	if !strings.HasPrefix(source.Tag, "!!") {
		n.Tag = source.Tag
	}
	switch source.Kind {
	case yaml.MappingNode:
		return n, r.mapping(n, source, depth+1)
	case yaml.SequenceNode:
		items := make([]*Node, len(source.Content))
		for i, item := range source.Content {
			var err error
			if items[i], err = r.node(item, depth+1); err != nil {
				return nil, err
			}
		}
		n.SetList(items)
		return n, nil
	}
	return n, r.scalar(n, source)
}

func (r *reader) count(source *yaml.Node, depth int) error {
	r.values++
	r.bytes += len(source.Value)
	blame, cause := source, "the file has"
	if r.alias != nil {
		blame, cause = r.alias, "with its aliases written out, the file has"
	}
	switch {
	case depth > MaxDepth:
		return r.at(blame.Line).Errorf("%s more than %d levels of nesting; flatten it", cause, MaxDepth)
	case r.values > MaxValues:
		return r.at(blame.Line).Errorf("%s more than %d values; use fewer", cause, MaxValues)
	case r.bytes > MaxExpandedBytes:
		return r.at(blame.Line).Errorf("%s more than %d bytes; repeat less", cause, MaxExpandedBytes)
	}
	return nil
}

func (r *reader) scalar(n *Node, source *yaml.Node) error {
	n.Kind, n.Text = String, source.Value
	if source.Style&yaml.LiteralStyle != 0 {
		n.value = blockStart(r.at(source.Line + 1).Line)
	}
	if source.Tag == "!!str" || n.Tag != "" {
		return nil
	}
	var value any
	if err := source.Decode(&value); err != nil {
		return n.Errorf("the value does not fit its tag %s; remove the tag", source.Tag)
	}
	switch value := value.(type) {
	case string:
		n.Text = value
		return nil
	case nil:
		n.Kind = Null
	case bool:
		n.Kind = Bool
	case int, int64, uint64:
		n.Kind = Int
	case float64:
		n.Kind = Float
	default:
		n.Kind = Time
	}
	n.value = value
	return nil
}

// mapping lets a mapping's own keys override those that it merges. Of several `<<`
// keys, which older tools allowed, the later wins.
func (r *reader) mapping(n *Node, source *yaml.Node, depth int) error {
	var merged, own []*Node
	lines := make(map[string]int, len(source.Content)/2)
	for i := 0; i+1 < len(source.Content); i += 2 {
		key := source.Content[i]
		at := r.at(key.Line)
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return at.Errorf("a key is a list or a mapping; put quotes around text that starts with {{")
		}
		r.bytes += len(key.Value)
		entry, err := r.node(source.Content[i+1], depth)
		if err != nil {
			return err
		}
		entry.Key, entry.Position = key.Value, at
		if key.Tag == "!!merge" {
			if merged, err = appendMerged(merged, entry); err != nil {
				return err
			}
			continue
		}
		if first, seen := lines[entry.Key]; seen {
			return &Error{
				Position: at, Field: entry.Key,
				Cause: "is also given on line " + strconv.Itoa(first) + "; keep one of the two",
			}
		}
		lines[entry.Key] = at.Line
		own = append(own, entry)
	}
	n.SetMapping(append(merged, own...))
	return nil
}

// appendMerged adds what one `<<` brings, weakest first: in a list, the earlier mapping wins.
func appendMerged(entries []*Node, merge *Node) ([]*Node, error) {
	sources := []*Node{merge}
	if merge.Kind == List {
		sources = merge.children
	}
	for _, source := range slices.Backward(sources) {
		if source.Kind != Mapping {
			return nil, merge.Position.Errorf("<< is given %s; give it a mapping's alias, or a list of them",
				source.Kind)
		}
		entries = append(entries, source.children...)
	}
	return entries, nil
}
