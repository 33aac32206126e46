package record

import (
	"cmp"
	"slices"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// RestoreLookups lists what Restore needs to know. A registry may have collected an old digest since.
func RestoreLookups(source *spec.Stack, snap *snapshot.Stack) Questions {
	questions := Questions{}
	for i := range source.Services {
		if service := &source.Services[i]; needsConfirming(service, snap) {
			questions[imageOf(&service.Spec)] = false
		}
	}
	return questions
}

// needsConfirming leaves out a declared one-shot, which a rollback does not run.
func needsConfirming(service *spec.Service, snap *snapshot.Stack) bool {
	image, base := imageOf(&service.Spec), snap.Baseline(service.Name)
	isNew := base == nil || imageOf(&base.Spec) != image
	return mayAsk(service, image) &&
		(service.Unresolved != "" || (isNew && hasDigest(image) && !service.DeclaredOneShot()))
}

// Restore makes the record of a rollback: the specs of source, with what the registries say of their images today.
func Restore(source *spec.Stack, snap *snapshot.Stack, answers map[string]Answer) *spec.Stack {
	restored := *source
	restored.Rollback, restored.Changes = true, nil
	restored.Services = slices.Clone(source.Services)
	restored.Warnings = slices.DeleteFunc(slices.Clone(source.Warnings), isImageWarning)
	for i := range restored.Services {
		service := &restored.Services[i]
		if image := imageOf(&service.Spec); needsConfirming(service, snap) {
			service.Unresolved = answers[image].Failure
			if hasDigest(image) {
				service.Unresolved = answers[image].refusal()
			}
		}
		if warning := unresolvedWarning(service); warning != "" {
			restored.Warnings = append(restored.Warnings, warning)
		}
	}
	return &restored
}

// restoredPin is choosePin for a rollback of only the images, which moves no tag. It returns false for any other
// revision, and for a service whose digest is not known.
func restoredPin(request Request, service *spec.Service, snap *snapshot.Stack) (pin, bool) {
	if !request.Revision.ImagesOnly() {
		return pin{}, false
	}
	old := cmp.Or(snap.Records[request.Revision.Restores()].Stack.Service(service.Name), snap.Baseline(service.Name))
	if !sameLine(old, service) {
		return pin{}, false
	}
	choice := pin{known: &old.Spec, unresolved: old.Unresolved}
	if hasDigest(imageOf(&old.Spec)) && needsConfirming(old, snap) {
		choice.ask = toConfirm
	}
	return choice, true
}
