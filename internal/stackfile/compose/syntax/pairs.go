package syntax

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// pairs is a mapping of text, or a list of KEY=VALUE. A key with no value stays empty.
func pairs(p *walk, n *tree.Node) error {
	switch n.Kind {
	case tree.List:
		return pairsFromList(p, n)
	case tree.Mapping:
		n.Remove(func(entry *tree.Node) bool { return p.reduce && entry.Tag == TagReset })
		for _, entry := range n.Children() {
			if err := p.apply(pairValue, entry); err != nil {
				return err
			}
		}
		return nil
	}
	return n.Mismatch("a mapping, or a list of KEY=VALUE")
}

// pairValue turns a number or a date into the text that `docker stack deploy` makes of it.
func pairValue(p *walk, n *tree.Node) error {
	switch n.Kind {
	case tree.Null, tree.String:
		return nil
	case tree.Mapping:
		return n.Mismatch("text, in quotes if it starts with {")
	case tree.List:
		return n.Mismatch("text, in quotes if it starts with [")
	case tree.Bool:
		return text(p, n)
	}
	read := fmt.Sprint(n.Value())
	if read != n.Text {
		p.warnings.Add(n, "YAML reads the value as %s, which changes how it is spelt; put quotes around it", n.Kind)
	}
	n.SetText(read)
	return nil
}

func pairsFromList(p *walk, n *tree.Node) error {
	if err := listOf(text)(p, n); err != nil {
		return err
	}
	entries := make([]*tree.Node, 0, len(n.Children()))
	earlier := make(map[string]*tree.Node, len(n.Children()))
	for _, item := range n.Children() {
		key, value, given := strings.Cut(item.Text, "=")
		entry := item.NewText(value)
		if !given {
			entry.Kind = tree.Null
		}
		if first := earlier[key]; first != nil && first.Text != value {
			p.warnings.Add(item, "replaces the value that line %d gives the same key; keep one of the two", first.Line)
		}
		entry.Key, earlier[key] = key, entry
		entries = append(entries, entry)
	}
	n.SetMapping(entries)
	return nil
}

// namesOr also takes a list of names, as a mapping with nothing under each.
func namesOr(r rule) rule {
	return func(p *walk, n *tree.Node) error {
		if n.Kind != tree.Mapping {
			if err := listOf(text)(p, n); err != nil {
				return err
			}
			var entries []*tree.Node
			for _, item := range n.Children() {
				entry := item.New(tree.Null)
				entry.Key = item.Text
				entries = append(entries, entry)
			}
			n.SetMapping(entries)
		}
		return mapOf(orEmpty(r))(p, n)
	}
}

// hosts becomes a list of HOST=ADDRESS. The loader sorts a mapping, and keeps a list's order.
// The tag of a host in a mapping goes to its items, and a host that is reset becomes a tagged HOST=.
func hosts(p *walk, n *tree.Node) error {
	var resets []*tree.Node
	if n.Kind == tree.Mapping {
		var items []*tree.Node
		byName := func(a, b *tree.Node) int { return cmp.Compare(a.Key+":", b.Key+":") }
		for _, entry := range slices.SortedFunc(slices.Values(n.Children()), byName) {
			if entry.Tag == TagReset && !p.reduce {
				entry.SetText(entry.Key + "=")
				resets = append(resets, entry)
				continue
			}
			if err := oneOrList(text)(p, entry); err != nil {
				return err
			}
			for _, address := range entry.Children() {
				item := address.NewText(entry.Key + "=" + address.Text)
				if entry.Tag == TagOverride {
					item.Tag = TagOverride
				}
				items = append(items, item)
			}
		}
		n.SetList(items)
	}
	if err := listOf(all(text, hostAndAddress))(p, n); err != nil {
		return err
	}
	n.SetList(slices.Concat(n.Children(), resets))
	return nil
}

func hostAndAddress(p *walk, item *tree.Node) error {
	if !strings.ContainsAny(item.Text, "=:") {
		return ignored("write it like db.example:10.0.0.5")(p, item)
	}
	return nil
}

// command is a list of words, or one line that Docker splits without a shell.
func command(p *walk, n *tree.Node) error {
	if n.IsScalar() {
		words, err := shlex.Split(n.Text)
		if err != nil {
			return n.Errorf("has an open quote or ends in a backslash; close it, or write the command as a list")
		}
		if whole, _ := shlex.Split(strings.ReplaceAll(n.Text, "#", "_")); len(whole) > len(words) {
			p.warnings.Add(n,
				"Docker drops what follows a # that starts a word; put quotes around that word, or remove the comment")
		}
		if strings.Contains(n.Text, tree.NoBreakSpace) {
			p.warnings.Add(n, "a no-break space (U+00A0) does not part words; replace it with a plain space")
		}
		items := make([]*tree.Node, len(words))
		for i, word := range words {
			items[i] = n.NewText(word)
		}
		n.SetList(items)
	}
	if p.reduce && n.Kind == tree.List && len(n.Children()) == 0 {
		p.warnings.Add(n,
			`is ignored, as Swarm takes an empty one for the image's own; write [""] to clear an entrypoint`)
	}
	return listOf(text)(p, n)
}

// probe is a health check's test.
func probe(p *walk, n *tree.Node) error {
	if n.IsScalar() {
		n.SetList([]*tree.Node{n.NewText("CMD-SHELL"), n.NewText(n.Text)})
	}
	if err := listOf(text)(p, n); err != nil {
		return err
	}
	if words := n.Children(); p.reduce && len(words) > 0 &&
		!slices.Contains([]string{"CMD", "CMD-SHELL", "NONE"}, words[0].Text) {
		p.warnings.Add(n, "the engine never runs this test; start the list with CMD or CMD-SHELL")
	}
	return nil
}
