package v1alpha1

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	stackop "github.com/stackop/stackop/api/v1alpha1"
)

var (
	commitHash   = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	variableName = regexp.MustCompile(`^[^=\x00]+$`)
)

// ValidateName checks the name of a Source.
func ValidateName(name string, at *field.Path) field.ErrorList {
	switch {
	case name == "":
		return field.ErrorList{field.Required(at, "give the Source's name")}
	case len(name) > MaxName:
		return invalid(at, name, "has %d characters; shorten it to %d", len(name), MaxName)
	case !stackop.IsSwarmName(name):
		return invalid(at, name, "is not a legal name; use letters and digits, with - or _ only between them")
	}
	return nil
}

// Validate checks a Source, apart from what its URL, keys and certificates hold.
func (s *Source) Validate() field.ErrorList {
	at, spec := field.NewPath("spec"), s.Spec
	errs := slices.Concat(
		ValidateName(s.Name, field.NewPath("metadata", "name")),
		spec.Git.validate(at.Child("git")),
		spec.ValidateStacks(at),
	)
	for i, key := range spec.SOPSKeys {
		errs = append(errs, key.require(at.Child("sopsKeys").Index(i))...)
	}
	if spec.Verify != nil && len(spec.Verify.AllowedSigners) == 0 {
		errs = append(errs, field.Required(at.Child("verify", "allowedSigners"), "list the SSH keys that may sign"))
	}
	if spec.Webhook != nil {
		errs = append(errs, spec.Webhook.Secret.require(at.Child("webhook", "secret"))...)
	}
	if spec.CommitStatus != nil {
		errs = append(errs, spec.CommitStatus.Token.validate(at.Child("commitStatus", "token"))...)
	}
	return errs
}

func (g Git) validate(at *field.Path) field.ErrorList {
	errs := slices.Concat(g.Token.validate(at.Child("token")), g.SSHKey.validate(at.Child("sshKey")))
	if g.URL == "" {
		errs = append(errs, field.Required(at.Child("url"), "give the repository's URL"))
	}
	refs := slices.DeleteFunc([]string{g.Branch, g.Tag, g.Semver, g.Commit}, func(ref string) bool { return ref == "" })
	if len(refs) > 1 {
		errs = append(errs, field.Forbidden(at, "give only one of branch, tag, semver and commit"))
	}
	if g.Commit != "" && !commitHash.MatchString(g.Commit) {
		errs = append(errs, invalid(at.Child("commit"), g.Commit, "is not a whole hash; `git rev-parse` gives it")...)
	}
	if g.Every() < MinInterval {
		errs = append(errs, invalid(at.Child("interval"), g.Every().String(), "is too short; use %s or more",
			MinInterval)...)
	}
	return errs
}

// ValidateStacks checks the fields that say which stacks there are.
func (s SourceSpec) ValidateStacks(at *field.Path) field.ErrorList {
	switch {
	case len(s.Stacks) == 0 && s.Discover == "":
		return field.ErrorList{field.Required(at.Child("stacks"), "list the stacks, or set discover")}
	case len(s.Stacks) > MaxStacks:
		return field.ErrorList{field.Forbidden(at.Child("stacks"),
			fmt.Sprintf("has %d entries and the limit is %d; use a second Source", len(s.Stacks), MaxStacks))}
	}
	errs := s.validateDiscover(at.Child("discover"))
	errs = append(errs, s.validateSettings(s.Defaults, at.Child("defaults"))...)
	seen := map[string]bool{}
	for i, stack := range s.Stacks {
		at := at.Child("stacks").Index(i)
		errs = slices.Concat(errs, stackop.ValidateStackName(stack.Name, at.Child("name")),
			validatePaths(stack.Files, at.Child("files")), s.validateSettings(stack.StackSettings, at))
		if seen[strings.ToLower(stack.Name)] {
			errs = append(errs, invalid(at.Child("name"), stack.Name, "is listed twice; join the two entries")...)
		}
		seen[strings.ToLower(stack.Name)] = true
		if len(stack.Files) == 0 && s.Discover == "" {
			errs = append(errs, field.Required(at.Child("files"), "list the stack's Compose files"))
		}
	}
	if i, found := s.findCycle(); found {
		errs = append(errs, field.Forbidden(at.Child("stacks").Index(i).Child("after"),
			s.Stacks[i].Name+" comes after itself, directly or through other stacks; break the cycle"))
	}
	return errs
}

func (s SourceSpec) validateDiscover(at *field.Path) field.ErrorList {
	if s.Discover == "" {
		return nil
	}
	if _, err := path.Match(s.Discover, ""); err != nil || strings.Contains(s.Discover, "**") {
		return invalid(at, s.Discover, "is not a pattern; use * for one name, as in apps/*/compose.yml")
	}
	if path.Dir(path.Clean(s.Discover)) == "." {
		return invalid(at, s.Discover, "has no directory to name a stack after; write it like apps/*/compose.yml")
	}
	return validatePath(s.Discover, at)
}

func (s SourceSpec) validateSettings(settings StackSettings, at *field.Path) field.ErrorList {
	errs := validatePaths(settings.EnvFiles, at.Child("envFiles"))
	for _, name := range slices.Sorted(maps.Keys(settings.Variables)) {
		if !variableName.MatchString(name) {
			errs = append(errs, invalid(at.Child("variables"), name, "is not the name of a variable")...)
		}
	}
	for i, name := range settings.After {
		if s.Discover == "" && !slices.ContainsFunc(s.Stacks, func(other Stack) bool { return other.Name == name }) {
			errs = append(errs, invalid(at.Child("after").Index(i), name, "is not a stack of this Source")...)
		}
	}
	return errs
}

// findCycle returns the index of a stack that comes after itself.
func (s SourceSpec) findCycle() (index int, found bool) {
	after := map[string][]string{}
	for _, stack := range s.Stacks {
		after[stack.Name] = stack.WithDefaults(s.Defaults).After
	}
	for i, stack := range s.Stacks {
		seen := map[string]bool{}
		for queue := slices.Clone(after[stack.Name]); len(queue) > 0; queue = queue[1:] {
			name := queue[0]
			if name == stack.Name {
				return i, true
			}
			if next, listed := after[name]; !seen[name] && listed {
				queue = append(queue, next...)
			} else if !seen[name] {
				queue = append(queue, Stack{Name: name}.WithDefaults(s.Defaults).After...)
			}
			seen[name] = true
		}
	}
	return 0, false
}

func validatePaths(paths []string, at *field.Path) (errs field.ErrorList) {
	for i, name := range paths {
		errs = append(errs, validatePath(name, at.Index(i))...)
	}
	return errs
}

func validatePath(name string, at *field.Path) field.ErrorList {
	if clean := path.Clean(name); !fs.ValidPath(clean) || clean == "." || strings.Contains(name, `\`) {
		return invalid(at, name, "is not a path in the repository; start at its top, and use / between names")
	}
	return nil
}

// validate never repeats the value, which may be the very credential.
func (s Sealed) validate(at *field.Path) field.ErrorList {
	if s == "" || stackop.IsSealed(string(s)) {
		return nil
	}
	return field.ErrorList{field.Forbidden(at,
		"is not sealed, so whoever reads this manifest has it; replace it, and give the output of `stackop seal`")}
}

func (s Sealed) require(at *field.Path) field.ErrorList {
	if s == "" {
		return field.ErrorList{field.Required(at, "give the output of `stackop seal`")}
	}
	return s.validate(at)
}

// Validate checks a Sync.
func (s *Sync) Validate() field.ErrorList {
	at := field.NewPath("spec")
	errs := ValidateName(s.Spec.Source, at.Child("source"))
	for i, name := range s.Spec.Resubmit {
		errs = append(errs, stackop.ValidateStackName(name, at.Child("resubmit").Index(i))...)
	}
	return errs
}

// invalid takes a detail that reads on from the value.
func invalid(at *field.Path, value, detail string, args ...any) field.ErrorList {
	return field.ErrorList{field.Invalid(at, value, fmt.Sprintf(detail, args...))}
}
