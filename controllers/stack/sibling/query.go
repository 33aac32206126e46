package sibling

import (
	"cmp"
	"strings"

	"github.com/stackop/stackop/internal/text"
)

// placeholder is the value of {{side.property}} in a query. The lists are regular expressions, for =~.
func (s Subject) placeholder(side, property string) string {
	named := s.Canary
	if side == "stable" {
		named = s.Stable
	}
	var ids, addresses []string
	for _, task := range named.Tasks {
		ids = append(ids, task.ID)
		for _, address := range addressesOf(task) {
			// A backslash would have to be doubled in some kinds of PromQL string, and not in others.
			addresses = append(addresses, strings.ReplaceAll(address.String(), ".", "[.]"))
		}
	}
	switch property {
	case "tasks":
		return anyOf(ids)
	case "addresses":
		return anyOf(addresses) + "(:[0-9]+)?"
	default:
		return named.Spec.Name
	}
}

// anyOf takes care with an empty list, as an empty expression matches every series that lacks the label.
func anyOf(alternatives []string) string {
	return "(" + cmp.Or(strings.Join(text.Distinct(alternatives), "|"), "none") + ")"
}
