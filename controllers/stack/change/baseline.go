package change

import (
	"cmp"

	"github.com/stackop/stackop/api/v1alpha1"
)

// SetBaseline makes a record the one that drift is measured against, with no write to the service.
func SetBaseline(key v1alpha1.RecordKey) Event {
	return Event{"SetBaseline", func(m *machine) {
		// A stopped service's way back is its baseline, and the old one may lack labels that the new one has.
		if m.Status.Back != "" && m.Status.Back == m.Status.From {
			m.Status.Back = key
		}
		// Only that write can fence a copy of itself which would start the service.
		if write := m.Status.Write; write != nil && write.Record == m.Status.From {
			write.Record = key
		}
		m.setBaseline(key)
	}}
}

func (m *machine) setBaseline(key v1alpha1.RecordKey) { m.Status.From = key }

// keepWayBack is called before a write. If a superseded rollout has left a way back, that one stays.
func (m *machine) keepWayBack(key v1alpha1.RecordKey) { m.Status.Back = cmp.Or(m.Status.Back, key) }

func (m *machine) forgetWayBack() { m.Status.Back = "" }

// setSkipped notes the spec hash of a one-shot that a rollback leaves unwritten, or clears it.
func (m *machine) setSkipped(specHash string) { m.Status.Skipped = specHash }
