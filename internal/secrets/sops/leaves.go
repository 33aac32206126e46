package sops

import "fmt"

// A leaf is a value or a comment, with what it takes to decrypt it.
type leaf struct {
	*node
	// path is the associated data: each key down to the leaf, followed by a colon. A list adds nothing.
	path   string
	inList bool
	// encrypted is what the rule says. An empty string or a comment may still have no ciphertext.
	encrypted  bool
	ciphertext *ciphertext
}

// These bound the bytes of paths and the steps of pattern matching. Both are a product of two sizes in the file.
const (
	maxPathBytes  = 16 << 20
	maxMatchSteps = 30_000_000
)

type leafFinder struct {
	rule                  rule
	leaves                []leaf
	pathBytes, matchSteps int64
}

// findLeaves lists the leaves in order, and checks that each value that should be encrypted is.
func findLeaves(documents []*node, r rule) ([]leaf, error) {
	f := &leafFinder{rule: r}
	for _, document := range documents {
		if err := f.walk(document, "", false); err != nil {
			return nil, err
		}
	}
	return f.leaves, nil
}

func (f *leafFinder) walk(parent *node, path string, parentMarked bool) error {
	// marked lasts from a matching comment to the end of the next entry.
	marked := parentMarked
	for _, child := range parent.children {
		var err error
		if child.kind == commentNode {
			before := marked
			marked = marked || (f.rule.byComment && f.matches(child.value.text))
			// The comment that does the marking is readable under either rule.
			err = f.comment(parent, child, path, f.encrypts(before) && f.encrypts(marked))
		} else {
			err = f.entry(parent, child, path, marked)
			marked = parentMarked
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *leafFinder) comment(parent, child *node, path string, encrypted bool) error {
	if encrypted && parent.kind == listNode && child.value.text == "" {
		child.kind = scalarNode // sops turns an empty comment in a list into an empty string.
	}
	return f.add(leaf{node: child, path: path, encrypted: encrypted})
}

func (f *leafFinder) entry(parent, child *node, path string, marked bool) error {
	if parent.kind == mappingNode {
		path += child.key + ":"
		marked = marked || (!f.rule.byComment && f.matches(child.key))
	}
	if child.kind == scalarNode {
		return f.add(leaf{node: child, path: path, inList: parent.kind == listNode, encrypted: f.encrypts(marked)})
	}
	if err := f.countPath(path); err != nil {
		return err
	}
	return f.walk(child, path, marked)
}

func (f *leafFinder) add(l leaf) error {
	if err := f.countPath(l.path); err != nil {
		return err
	}
	if l.path == "" {
		l.path = ":"
	}
	// sops encrypts neither null nor the empty string, and lets a plain comment stand anywhere.
	if l.encrypted && l.value.text != "" {
		if parsed, ok := parseCiphertext(l.value.text); ok {
			l.ciphertext = &parsed
		} else if l.kind != commentNode {
			return fmt.Errorf("the value at line %d should be encrypted, but is plain or malformed: %s",
				l.line, restore)
		}
	}
	f.leaves = append(f.leaves, l)
	return nil
}

func (f *leafFinder) encrypts(marked bool) bool {
	return marked == f.rule.encryptsMarked
}

// matches stops matching at the limit, which the next countPath reports.
func (f *leafFinder) matches(text string) bool {
	f.matchSteps += int64(f.rule.cost) * int64(len(text)+1)
	return f.matchSteps <= maxMatchSteps && f.rule.matches(text)
}

func (f *leafFinder) countPath(path string) error {
	f.pathBytes += int64(len(path))
	if f.pathBytes > maxPathBytes || f.matchSteps > maxMatchSteps {
		return errTooComplex
	}
	return nil
}
