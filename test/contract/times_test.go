package contract

import "github.com/stackop/stackop/internal/swarm/store"

var timeClauses = clauses{
	"times show a label write": func(s *subject) {
		created := s.config(s.name, map[string]string{"a": "1"})
		s.must(s.swarm.LabelConfig(s.Context(), created, created.Spec.Labels))
		updated, err := s.swarm.Config(s.Context(), s.name)
		s.must(err)
		same(s, "never updated", []bool{true, false}, []bool{store.NeverUpdated(created), store.NeverUpdated(updated)})
	},
}
