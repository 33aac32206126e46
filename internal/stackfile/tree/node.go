// Package tree holds a YAML or JSON file as nodes that remember their file and
// line through every rewrite, so that any message can point at what the user
// wrote. Aliases and merge keys are expanded, within limits, as a file is read.
package tree

import (
	"slices"
	"strconv"
)

// Kind is the type of a node's value.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Bool
	Int
	Float
	Time
	String
	List
	Mapping
)

// String names the kind as a message would: "a list".
func (k Kind) String() string {
	return [...]string{"empty", "true or false", "a number", "a number", "a date", "text", "a list", "a mapping"}[k]
}

// Node is one value. The methods that only read also work on a nil Node, which
// stands for a value that is absent.
type Node struct {
	Kind Kind
	// Key is the node's name in its mapping.
	Key string
	// Text is a scalar as it was written, without quotes.
	Text string
	// Tag is a local YAML tag, such as !reset.
	Tag string
	Position

	value    any // of a Bool, an Int, a Float or a Time
	parent   *Node
	children []*Node
}

// Position is a place in a user's file. The controllers' manifests have no File.
type Position struct {
	File string
	Line int
}

// New returns an empty node of the given kind, at n's position.
func (n *Node) New(kind Kind) *Node {
	return &Node{Kind: kind, Position: n.Position}
}

// NewText returns a String at n's position.
func (n *Node) NewText(text string) *Node {
	return &Node{Kind: String, Text: text, Position: n.Position}
}

// Is reports whether n is present and of the given kind.
func (n *Node) Is(kind Kind) bool {
	return n != nil && n.Kind == kind
}

// IsScalar reports whether n is one value: not null, a list or a mapping.
func (n *Node) IsScalar() bool {
	return n != nil && n.Kind != Null && n.Kind != List && n.Kind != Mapping
}

// String returns a scalar's text, or nothing.
func (n *Node) String() string {
	if !n.IsScalar() {
		return ""
	}
	return n.Text
}

// Children returns a list's items or a mapping's entries, in the file's order.
// The slice stays as it is when entries are removed.
func (n *Node) Children() []*Node {
	if n == nil {
		return nil
	}
	return n.children
}

// Parent returns the list or mapping that holds n.
func (n *Node) Parent() *Node {
	return n.parent
}

// Get follows keys down through mappings.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		i := n.index(key)
		if i < 0 {
			return nil
		}
		n = n.children[i]
	}
	return n
}

// Nearest follows keys and list indexes as far as they lead.
func (n *Node) Nearest(path ...string) *Node {
	for _, key := range path {
		next := n.Get(key)
		if i, err := strconv.Atoi(key); err == nil && n.Is(List) && i >= 0 && i < len(n.children) {
			next = n.children[i]
		}
		if next == nil {
			break
		}
		n = next
	}
	return n
}

func (n *Node) index(key string) int {
	if !n.Is(Mapping) {
		return -1
	}
	return slices.IndexFunc(n.children, func(child *Node) bool { return child.Key == key })
}

// Set puts child into a mapping, in place of any entry with that key.
func (n *Node) Set(key string, child *Node) {
	child.Key, child.parent = key, n
	if i := n.index(key); i >= 0 {
		n.children[i] = child
	} else {
		n.children = append(n.children, child)
	}
}

// Ensure returns the mapping that keys lead to, and makes it if need be.
func (n *Node) Ensure(keys ...string) *Node {
	for _, key := range keys {
		if !n.Get(key).Is(Mapping) {
			n.Set(key, n.New(Mapping))
		}
		n = n.Get(key)
	}
	return n
}

// Take removes an entry and returns it. It keeps its path, for messages.
func (n *Node) Take(key string) *Node {
	child := n.Get(key)
	if child != nil {
		n.Remove(func(other *Node) bool { return other == child })
	}
	return child
}

// Remove takes out the children for which unwanted is true.
func (n *Node) Remove(unwanted func(*Node) bool) {
	if n != nil {
		n.children = slices.DeleteFunc(slices.Clone(n.children), unwanted)
	}
}

// Detach makes n a root, so that the paths in messages start from it.
func (n *Node) Detach() *Node {
	n.Key, n.parent = "", nil
	return n
}

// SetText makes n a String.
func (n *Node) SetText(text string) {
	n.Kind, n.Text, n.value, n.children = String, text, nil, nil
}

// SetInt makes n an Int.
func (n *Node) SetInt(value int) {
	n.Kind, n.Text, n.value, n.children = Int, strconv.Itoa(value), value, nil
}

// SetFloat makes n a Float.
func (n *Node) SetFloat(value float64) {
	n.Kind, n.Text, n.value, n.children = Float, strconv.FormatFloat(value, 'f', -1, 64), value, nil
}

// SetBool makes n a Bool.
func (n *Node) SetBool(value bool) {
	n.Kind, n.Text, n.value, n.children = Bool, strconv.FormatBool(value), value, nil
}

// SetList makes n a List of items.
func (n *Node) SetList(items []*Node) {
	n.Kind, n.Text, n.value, n.children = List, "", nil, items
	for _, item := range items {
		item.Key, item.parent = "", n
	}
}

// SetMapping makes n a Mapping of entries. Of two with one Key, the later wins.
func (n *Node) SetMapping(entries []*Node) {
	n.Kind, n.Text, n.value, n.children = Mapping, "", nil, make([]*Node, 0, len(entries))
	place := make(map[string]int, len(entries))
	for _, entry := range entries {
		entry.parent = n
		if i, seen := place[entry.Key]; seen {
			n.children[i] = entry
			continue
		}
		place[entry.Key] = len(n.children)
		n.children = append(n.children, entry)
	}
}

// Clone returns a deep copy, with the same path.
func (n *Node) Clone() *Node {
	if n == nil {
		return nil
	}
	clone := *n
	clone.children = make([]*Node, len(n.children))
	for i, child := range n.children {
		clone.children[i] = child.Clone()
		clone.children[i].parent = &clone
	}
	return &clone
}

// Size counts n and all below it.
func (n *Node) Size() int {
	size := 1
	for _, child := range n.children {
		size += child.Size()
	}
	return size
}

// Walk visits n and all below it, until visit fails.
func (n *Node) Walk(visit func(*Node) error) error {
	if n == nil {
		return nil
	}
	if err := visit(n); err != nil {
		return err
	}
	for _, child := range n.children {
		if err := child.Walk(visit); err != nil {
			return err
		}
	}
	return nil
}

// Value returns n as a YAML decoder would: maps, slices and scalars.
func (n *Node) Value() any {
	switch {
	case n == nil:
		return nil
	case n.Kind == String:
		return n.Text
	case n.Kind == Mapping:
		return n.Map()
	case n.Kind == List:
		items := make([]any, len(n.children))
		for i, child := range n.children {
			items[i] = child.Value()
		}
		return items
	}
	return n.value
}

// Map is Value for a mapping. It is empty if n is absent.
func (n *Node) Map() map[string]any {
	entries := make(map[string]any, len(n.Children()))
	for _, child := range n.Children() {
		entries[child.Key] = child.Value()
	}
	return entries
}

// Path names n from its root: services.web.ports[0].
func (n *Node) Path() string {
	switch {
	case n.parent == nil:
		return ""
	case n.parent.Kind == List:
		return n.parent.Path() + "[" + strconv.Itoa(max(slices.Index(n.parent.children, n), 0)) + "]"
	case n.parent.parent == nil:
		return n.Key
	}
	return n.parent.Path() + "." + n.Key
}
