package spec

import (
	"cmp"
	"slices"

	"github.com/docker/docker/api/types/swarm"
)

// Difference is one field that two specs disagree on.
type Difference struct {
	// Field is in the Compose file's words: image, environment.KEY, deploy.replicas.
	Field string `json:"field"`
	// From and To are for people to read. Each is empty where the field is absent or at its default.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Restarts is set where the change makes Swarm replace tasks.
	Restarts bool `json:"restarts,omitempty"`
	// Sensitive is set where From and To are environment values, to be shown only on request.
	Sensitive bool `json:"sensitive,omitempty"`
}

// Fields lists the fields that differ.
func Fields(differences []Difference) []string {
	return each(differences, func(d Difference) string { return d.Field })
}

// Compare lists every difference in meaning from a to b.
func Compare(a, b swarm.ServiceSpec) []Difference {
	return describe(gaps(&a, &b), &a, &b)
}

// Changed lists what want asks for that base did not, leaving out the fields
// that want leaves to others. A nil base asked for nothing.
func Changed(base, want *Service) []Difference {
	from := &swarm.ServiceSpec{}
	if base != nil {
		from = &base.Spec
	}
	changes := slices.DeleteFunc(gaps(from, &want.Spec), want.disowns)
	return describe(changes, from, &want.Spec)
}

// Drifted lists what others have changed of the fields that want owns. From
// is the live value, and To the wanted one.
func Drifted(live swarm.ServiceSpec, want *Service) []Difference {
	live = Unparked(live)
	drift := slices.DeleteFunc(gaps(&live, &want.Spec), want.tolerates)
	return describe(drift, &live, &want.Spec)
}

// Restarts reports whether the two specs have different task hashes.
func Restarts(live, next swarm.ServiceSpec) bool {
	return slices.ContainsFunc(gaps(&live, &next), func(g gap) bool { return !g.field.keepsTasks })
}

// ModeChanges reports whether the modes differ, which no update can change.
func ModeChanges(a, b swarm.ServiceSpec) bool {
	return modeText(a.Mode) != modeText(b.Mode)
}

// gap is a field, or one entry of a mapping, on which two specs disagree.
type gap struct {
	field *field
	key   string
	// from and to are the two values of an entry, or nil where it is absent.
	from, to *string
}

func gaps(a, b *swarm.ServiceSpec) []gap {
	var found []gap
	for i := range fields {
		switch f := &fields[i]; {
		case f.entries != nil:
			found = append(found, entryGaps(f, f.entries(a), f.entries(b))...)
		case f.name == FieldReplicas && ModeChanges(*a, *b):
			// The counts of two modes are not comparable.
		case f.text(a) != f.text(b):
			found = append(found, gap{field: f})
		}
	}
	return found
}

func entryGaps(f *field, a, b map[string]string) []gap {
	var found []gap
	for key, from := range a {
		switch to, present := b[key]; {
		case !f.counts(key):
		case !present:
			found = append(found, gap{field: f, key: key, from: new(from)})
		case from != to:
			found = append(found, gap{field: f, key: key, from: new(from), to: new(to)})
		}
	}
	for key, to := range b {
		if _, present := a[key]; !present && f.counts(key) {
			found = append(found, gap{field: f, key: key, to: new(to)})
		}
	}
	slices.SortFunc(found, func(x, y gap) int { return cmp.Compare(x.key, y.key) })
	return found
}

func (g gap) name() string {
	if g.field.entries == nil {
		return g.field.name
	}
	return g.field.name + "." + g.key
}

// close gives dst the value of src, which is the second spec that was compared.
func (g gap) close(dst, src *swarm.ServiceSpec) {
	if g.field.entries == nil {
		g.field.take(dst, src)
	} else {
		g.field.put(dst, g.key, g.to)
	}
}

func describe(found []gap, a, b *swarm.ServiceSpec) []Difference {
	if len(found) == 0 {
		return nil
	}
	return each(found, func(g gap) Difference {
		return Difference{
			Field:     g.name(),
			From:      g.field.show(a, g.from),
			To:        g.field.show(b, g.to),
			Restarts:  !g.field.keepsTasks,
			Sensitive: g.field.name == fieldEnvironment,
		}
	})
}

func (f *field) show(s *swarm.ServiceSpec, entry *string) string {
	switch {
	case f.name == fieldImage:
		return theContainer.read(s).Image
	case f.entries == nil:
		return f.text(s)
	case entry == nil:
		return ""
	case f.name != fieldEnvironment:
		return word(*entry)
	case *entry == "":
		return "(unset)"
	default:
		return word((*entry)[len("="):])
	}
}
