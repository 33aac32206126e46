package bundle

import (
	"strings"

	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// A value tagged !reset or !override stays in the tree, with its tag, until the last merge is done.

func isTagged(n *tree.Node) bool {
	return isReset(n) || (n != nil && n.Tag == syntax.TagOverride)
}

func isReset(n *tree.Node) bool {
	return n != nil && n.Tag == syntax.TagReset
}

// dropTags ends a merge: it removes the values tagged !reset, and clears the tags of the others.
func dropTags(n *tree.Node) {
	n.Remove(isReset)
	for _, child := range n.Children() {
		child.Tag = ""
		dropTags(child)
	}
}

// settle is dropTags for what is about to be extended or included: a tag speaks only for the service and the file
// in which it is written. A null command is a value rather than a tag, and so is handed on.
func settle(n *tree.Node) {
	n.Remove(func(child *tree.Node) bool { return isReset(child) && !child.Is(tree.Null) })
	for _, child := range n.Children() {
		if !isReset(child) {
			child.Tag = ""
			settle(child)
		}
	}
}

// dropTaggedHosts removes from one list of extra_hosts the hosts that a later list tags.
func dropTaggedHosts(old, later *tree.Node) {
	tagged := map[string]bool{}
	for _, item := range later.Children() {
		if host, _ := splitHost(item); isTagged(item) {
			tagged[host] = true
		}
	}
	old.Remove(func(item *tree.Node) bool {
		host, _ := splitHost(item)
		return tagged[host]
	})
}

func splitHost(item *tree.Node) (host, address string) {
	host, address, found := strings.Cut(item.Text, "=")
	if !found {
		host, address, _ = strings.Cut(item.Text, ":")
	}
	return host, address
}

// applyEnvironmentTags carries out s's tags on env_file and environment before any env file is read.
// Afterwards the entries of the one could not be told from those of the other.
func applyEnvironmentTags(earlier []*source, s *source) {
	for _, service := range s.root.Get("services").Children() {
		for _, key := range []string{"env_file", "environment"} {
			field := service.Get(key)
			for _, other := range earlier {
				undo(other.services[service.Key], key, field, isTagged(service))
			}
			if isReset(field) {
				service.Take(key)
			} else if field != nil {
				field.Tag = ""
				field.Remove(isReset)
			}
		}
	}
}

// undo takes out of an earlier file's service the field under key, or those entries of it that the later field tags.
func undo(service *tree.Node, key string, later *tree.Node, whole bool) {
	if whole || isTagged(later) {
		service.Take(key)
		return
	}
	service.Get(key).Remove(func(entry *tree.Node) bool { return isReset(later.Get(entry.Key)) })
}
