package change

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// describeUndoing gives the values that a correction replaces. Those of variables are left
// out, and so is any that a SOPS file may have filled in.
func (in Input) describeUndoing(differences []spec.Difference) string {
	const longest = 100
	manifest, found := in.Swarm.Revision(store.RevisionIndex(in.Status.From))
	mayBeDecrypted := !found || manifest.Spec.Labels[v1alpha1.LabelDecrypted] != ""
	show := func(value string) string { return text.Within(cmp.Or(text.ShortDigest(value), "(none)"), longest) }
	var parts []string
	for _, d := range differences {
		switch {
		case d.Field == store.FieldRemoved:
			parts = append(parts, "it was created again")
		case d.Sensitive || (mayBeDecrypted && d.Field != spec.FieldReplicas):
			parts = append(parts, d.Field+" was set back")
		default:
			parts = append(parts, fmt.Sprintf("%s went from %s back to %s", d.Field, show(d.From), show(d.To)))
		}
	}
	return text.Line(text.List(parts) + in.scaleAdvice(differences))
}

// scaleAdvice ends a message about drift if someone has scaled the service.
func (in Input) scaleAdvice(differences []spec.Difference) string {
	i := slices.IndexFunc(differences, func(d spec.Difference) bool { return d.Field == spec.FieldReplicas })
	if i < 0 {
		return ""
	}
	return "; to scale it and keep it so, run " +
		text.Command(v1alpha1.VerbScale, in.Swarm.Name, in.Name+"="+differences[i].From)
}
