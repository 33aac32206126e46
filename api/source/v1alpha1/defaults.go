package v1alpha1

import (
	"cmp"
	"maps"
	"slices"
)

// WithDefaults returns the stack with its unset settings taken from defaults. An empty list is set. Variables are
// merged. A stack that the defaults put others after does not inherit that list, or it would wait for itself.
func (s Stack) WithDefaults(defaults StackSettings) Stack {
	if s.EnvFiles == nil {
		s.EnvFiles = defaults.EnvFiles
	}
	if s.Profiles == nil {
		s.Profiles = defaults.Profiles
	}
	if s.After == nil && !slices.Contains(defaults.After, s.Name) {
		s.After = defaults.After
	}
	if len(defaults.Variables) > 0 {
		own := s.Variables
		s.Variables = maps.Clone(defaults.Variables)
		maps.Copy(s.Variables, own)
	}
	s.Adopt, s.Prune = cmp.Or(s.Adopt, defaults.Adopt), cmp.Or(s.Prune, defaults.Prune)
	s.SOPS = cmp.Or(s.SOPS, defaults.SOPS)
	return s
}
