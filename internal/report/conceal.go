package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// decryptedIn is all that any kept revision has from SOPS files, and more. A value stays
// hidden where a later revision has it in plain, or no longer has it.
func decryptedIn(snap *snapshot.Stack, more ...bundle.Decrypted) (all bundle.Decrypted) {
	for _, revision := range snap.Revisions {
		more = append(more, bundle.DecryptedIn(revision.Spec.Data, revision.Spec.Labels[v1alpha1.LabelDecrypted]))
	}
	for _, decrypted := range more {
		all.Values, all.Configs = append(all.Values, decrypted.Values...), append(all.Configs, decrypted.Configs...)
	}
	return bundle.Decrypted{Values: text.Distinct(all.Values), Configs: text.Distinct(all.Configs)}
}

// withoutDecrypted also hides what a decrypted value replaces, which is likely to be its last version.
func withoutDecrypted(differences []spec.Difference, decrypted bundle.Decrypted) []spec.Difference {
	holds := func(shown string) bool {
		return slices.ContainsFunc(decrypted.Values, func(value string) bool {
			quoted := strconv.Quote(value)
			return strings.Contains(shown, value) || strings.Contains(shown, quoted[1:len(quoted)-1])
		})
	}
	differences = concealWhere(differences, func(d spec.Difference) bool { return holds(d.To) || holds(d.From) })
	for i, d := range differences {
		differences[i].Field = decrypted.Hide(d.Field)
	}
	return differences
}

func withoutEnvironment(differences []spec.Difference) []spec.Difference {
	return concealWhere(differences, func(d spec.Difference) bool { return d.Sensitive })
}

func concealWhere(differences []spec.Difference, secret func(spec.Difference) bool) []spec.Difference {
	differences = slices.Clone(differences)
	for i, d := range differences {
		if secret(d) {
			differences[i].From, differences[i].To = conceal(d.From), conceal(d.To)
		}
	}
	return differences
}

func conceal(value string) string {
	if value == "" {
		return ""
	}
	return bundle.Hidden
}
