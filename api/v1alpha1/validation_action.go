package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// MaxReplicas is the most that an action can scale to. It catches a slip that would swamp the managers.
const MaxReplicas = 10_000

// Validate checks an Action. Whether it applies is for the controllers to say.
func (a *Action) Validate() field.ErrorList {
	path, spec := field.NewPath("spec"), a.Spec
	errs := slices.Concat(
		ValidateStackName(spec.Stack, path.Child("stack")),
		spec.Verb.validate(path.Child("verb")),
		spec.validateFields(path),
		spec.validateScale(path),
	)
	if spec.Revision < 0 {
		errs = append(errs, field.Invalid(path.Child("revision"), spec.Revision,
			"is out of range; revisions count from 1"))
	}
	if spec.Service != "" && !IsSwarmName(spec.Stack+"_"+spec.Service) {
		errs = append(errs, field.Invalid(path.Child("service"), spec.Service,
			"is not a service's name; give it as the Compose file does"))
	}
	return errs
}

func (v Verb) validate(path *field.Path) field.ErrorList {
	if v == "" {
		return field.ErrorList{field.Required(path, "say what to do, such as promote")}
	}
	errs := oneOf(path, v,
		VerbPromote, VerbAbort, VerbRetry, VerbRollback, VerbHold, VerbRelease, VerbDelete, VerbScale, VerbRestart)
	for _, err := range errs {
		err.Detail += UpgradeAdvice
	}
	return errs
}

// UpgradeAdvice ends the message about a part of an Action that this release does not know.
const UpgradeAdvice = "; if it is from a newer release, upgrade the controllers with that release's `stackop install`"

// validateFields refuses a field that the verb would ignore.
func (s ActionSpec) validateFields(path *field.Path) (errs field.ErrorList) {
	only := func(name string, isSet bool, detail string, verbs ...Verb) {
		if isSet && !slices.Contains(verbs, s.Verb) {
			errs = append(errs, field.Forbidden(path.Child(name), "only "+detail+"; remove it"))
		}
	}
	only("service", s.Service != "", "hold and release apply to one service, as do scale and restart",
		VerbHold, VerbRelease, VerbScale, VerbRestart)
	only("replicas", s.Replicas != nil, "scale takes a count", VerbScale)
	only("reset", s.Reset, "scale can be reset", VerbScale)
	only("now", s.Now, "promote, retry and rollback can hurry a rollout", VerbPromote, VerbRetry, VerbRollback)
	only("imagesOnly", s.ImagesOnly, "rollback restores images", VerbRollback)
	return errs
}

func (s ActionSpec) validateScale(path *field.Path) field.ErrorList {
	switch {
	case s.Verb != VerbScale, s.Reset && s.Replicas == nil:
		return nil
	case s.Reset:
		return field.ErrorList{field.Forbidden(path.Child("replicas"),
			"a reset returns to the manifest's count; remove replicas or reset")}
	case s.Service == "":
		return field.ErrorList{field.Required(path.Child("service"), "name the service to scale")}
	case s.Replicas == nil:
		return field.ErrorList{field.Required(path.Child("replicas"), "give the count, or set reset: true")}
	default:
		return between(path.Child("replicas"), s.Replicas, 0, MaxReplicas)
	}
}
