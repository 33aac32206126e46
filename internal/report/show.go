package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Shown is the document of `show`.
type Shown struct {
	Stack string `json:"stack"`
	Revision
	// Images are by service, as they were pinned. There are none if the revision never started.
	Images map[string]string `json:"images,omitempty"`
	// Manifest is YAML. It is empty if the revision is Invalid, as nothing says what is secret in it then.
	Manifest string `json:"manifest,omitempty"`
}

// Show makes the document for a revision, or with 0 for the newest valid one.
func Show(snap *snapshot.Stack, number int, showEnv, stale bool) (Shown, error) {
	revision, manifest, err := findRevision(snap, number)
	if err != nil {
		return Shown{}, err
	}
	history := HistoryOf(snap, stale)
	i := slices.IndexFunc(history, func(r Revision) bool { return r.Revision == revision.Number })
	shown, decrypted := Shown{Stack: snap.Name, Revision: history[i]}, decryptedIn(snap)
	if specs := snap.Records[revision.Record].Stack; specs != nil {
		shown.Images = map[string]string{}
		for _, service := range specs.Services {
			shown.Images[service.Name] = decrypted.Hide(service.Spec.TaskTemplate.ContainerSpec.Image)
		}
	}
	if revision.Phase == v1alpha1.PhaseInvalid {
		return shown, nil
	}
	concealed, err := bundle.ConcealedManifest(manifest.Spec.Data, decrypted, showEnv)
	shown.Manifest = string(concealed)
	return shown, err
}

// findRevision takes 0 for the newest valid revision, or if there is none, the newest.
func findRevision(snap *snapshot.Stack, number int) (v1alpha1.RevisionStatus, store.Revision, error) {
	status := cmp.Or(snap.State(), &v1alpha1.StackStatus{})
	number = cmp.Or(number, status.Revision, status.Marks.Revision)
	if revision := store.RevisionByNumber(status, number); revision != nil {
		if manifest, found := snap.RevisionWithID(revision.ID); found {
			return *revision, manifest, nil
		}
	}
	return v1alpha1.RevisionStatus{}, store.Revision{},
		fmt.Errorf("there is no revision %d of %s; `stackop history %[2]s` lists those kept", number, snap.Name)
}
