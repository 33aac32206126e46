package store

import (
	"cmp"
	"slices"

	"github.com/docker/docker/api/types/swarm"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/text"
)

// The bounds of the record: how many actions a revision keeps, and the bytes of each text.
const (
	MaxActions = 50
	MaxAuthor  = 100
	MaxNote    = 300
	maxCommit  = 64
)

// Provenance is where a revision or an action came from, as its labels claim.
type Provenance struct {
	Source string `json:"source,omitempty"`
	Commit string `json:"commit,omitempty"`
	Author string `json:"author,omitempty"`
	// Note is a person's message, or a commit's subject.
	Note string `json:"note,omitempty"`
}

// Provenance is fit to print: anyone can write these labels.
func (r Revision) Provenance() Provenance { return provenanceOf(r.Config) }

// Provenance is fit to print: anyone can write these labels.
func (a Action) Provenance() Provenance { return provenanceOf(a.Config) }

// Provenance is fit to print: anyone can write these labels.
func (s Sync) Provenance() Provenance { return provenanceOf(s.Config) }

func provenanceOf(config swarm.Config) Provenance {
	labels := config.Spec.Labels
	return Provenance{
		Source: labels[v1alpha1.LabelSource], Commit: labels[v1alpha1.LabelCommit],
		Author: labels[v1alpha1.LabelAuthor], Note: labels[v1alpha1.LabelNote],
	}.bounded()
}

func (p Provenance) bounded() Provenance {
	return Provenance{
		Source: text.Line(p.Source), Commit: text.Within(p.Commit, maxCommit),
		Author: text.Within(p.Author, MaxAuthor), Note: text.Within(p.Note, MaxNote),
	}
}

// Labels are those with which a stack's revision or action is created.
func (p Provenance) Labels(kind v1alpha1.Kind, stack string) map[string]string {
	p, labels := p.bounded(), Stamp(nil, kind, stack)
	setOrDelete(labels, v1alpha1.LabelSource, p.Source)
	setOrDelete(labels, v1alpha1.LabelCommit, p.Commit)
	setOrDelete(labels, v1alpha1.LabelAuthor, p.Author)
	setOrDelete(labels, v1alpha1.LabelNote, p.Note)
	return labels
}

// Record is what a revision keeps of the action.
func (a Action) Record(verdict v1alpha1.Verdict) v1alpha1.ActionRecord {
	from := a.Provenance()
	return v1alpha1.ActionRecord{
		ActionSpec: a.Request, Index: a.Index, Created: metav1.NewTime(a.CreatedAt).Rfc3339Copy(),
		Author: from.Author, Note: from.Note, Commit: from.Commit,
		Phase: verdict.Phase, Message: text.Within(verdict.Message, MaxNote),
	}
}

// Actions lists those that the revision keeps, oldest first. A copy has none: its own were in another swarm.
func (r Revision) Actions() (actions []v1alpha1.ActionRecord) {
	if !r.readLabel(v1alpha1.LabelActions, &actions) {
		return nil
	}
	return actions
}

// WithAction adds a record to a revision's, or replaces an earlier result of the same action. The oldest go first.
func WithAction(actions []v1alpha1.ActionRecord, record v1alpha1.ActionRecord) []v1alpha1.ActionRecord {
	i, found := slices.BinarySearchFunc(actions, record, func(a, b v1alpha1.ActionRecord) int {
		return cmp.Compare(a.Index, b.Index)
	})
	if actions = slices.Clone(actions); found {
		actions[i] = record
	} else {
		actions = slices.Insert(actions, i, record)
	}
	return actions[max(len(actions)-MaxActions, 0):]
}

// SetActions puts a revision's records among its labels.
func SetActions(labels map[string]string, actions []v1alpha1.ActionRecord) {
	setJSON(labels, v1alpha1.LabelActions, actions, len(actions) == 0)
}
