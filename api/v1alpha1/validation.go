package v1alpha1

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// MaxHistoryLimit is the most old revisions that a stack may keep.
const MaxHistoryLimit = 100

// MinFollowInterval is the shortest time between two questions about a followed image.
const MinFollowInterval = time.Second

// swarmName is what Swarm takes for a service or a network. A config may be named so too.
var swarmName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9_-]*[a-zA-Z0-9])?$`)

// IsSwarmName reports whether Swarm takes name's characters for a service or a network.
func IsSwarmName(name string) bool {
	return swarmName.MatchString(name)
}

// ValidateStackName checks that the names made from a stack's are legal in Swarm.
func ValidateStackName(name string, path *field.Path) field.ErrorList {
	switch {
	case name == "":
		return field.ErrorList{field.Required(path, "give the stack's name")}
	case len(name) > MaxStackName:
		return invalid(path, name, "has %d characters; shorten it to %d", len(name), MaxStackName)
	case !IsSwarmName(name):
		return invalid(path, name, "is not a legal stack name; use letters and digits, with - or _ only between them")
	case strings.EqualFold(name, ControllerService):
		return invalid(path, name, "is reserved for the controllers; choose another name")
	}
	return nil
}

// Validate checks a Stack, apart from the content of its Compose file.
func (s *Stack) Validate() field.ErrorList {
	return slices.Concat(
		ValidateStackName(s.Name, field.NewPath("metadata", "name")),
		s.Spec.Validate(field.NewPath("spec")),
	)
}

// Validate checks the stack-wide settings, with or without their defaults.
func (s *StackSpec) Validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		oneOf(path.Child("drift"), s.Drift, DriftCorrect, DriftReport),
		s.Images.validate(path.Child("images")),
		between(path.Child("historyLimit"), s.HistoryLimit, 0, MaxHistoryLimit),
		s.Rollout.Validate(path.Child("rollout")),
	)
}

// Validate checks a service's own settings, before the stack's are laid under them.
func (s *ServiceSettings) Validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		s.Images.validate(path.Child("images")),
		s.Rollout.Validate(path.Child("rollout")),
		s.Follow.validate(path.Child("follow")),
	)
}

// validate leaves out the range, which has a meaning only beside the service's image.
func (f *Follow) validate(path *field.Path) field.ErrorList {
	if f == nil {
		return nil
	}
	return slices.Concat(
		validateWait(path.Child("minAge"), f.MinAge, 0),
		validateWait(path.Child("interval"), f.Interval, MinFollowInterval),
	)
}

func (p ImagePolicy) validate(path *field.Path) field.ErrorList {
	return oneOf(path, p, ImagesPinned, ImagesRefresh, ImagesUnresolved)
}

// invalid takes a detail that reads on from the value: `"x" is too long; shorten it`.
func invalid[T any](path *field.Path, value T, detail string, args ...any) field.ErrorList {
	return field.ErrorList{field.Invalid(path, value, fmt.Sprintf(detail, args...))}
}

// oneOf lets an unset value pass.
func oneOf[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return invalid(path, string(value), "is not known; use one of %s", strings.Join(names, ", "))
}

// between lets an unset value pass.
func between(path *field.Path, value *int, least, most int) field.ErrorList {
	if value == nil || (*value >= least && *value <= most) {
		return nil
	}
	return invalid(path, *value, "is out of range; use %d to %d", least, most)
}
