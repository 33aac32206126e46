package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/text"
)

// Stack is one stack of a Source at one commit.
type Stack struct {
	// Stack has the Source's defaults.
	sourceapi.Stack
	// Err is why it cannot be deployed. The fields below need it to be nil, apart from Warnings.
	Err      error
	Warnings []string

	Bundle *bundle.Bundle
	// Packed is the data of its revision. Digest is a hash of that, and Inputs one of all that it was made from.
	Packed         []byte
	Digest, Inputs string

	// read has the ID of each file that was looked at. It is empty for one that was not there.
	read map[string]string
}

// listStacks returns those that a Source names or discovers, sorted by name.
func listStacks(spec sourceapi.SourceSpec, files fs.FS) ([]Stack, error) {
	found := discover(spec.Discover, files)
	stacks := map[string]Stack{}
	for _, listed := range spec.Stacks {
		stacks[listed.Name] = Stack{Stack: listed}
	}
	for name, matches := range found {
		stack := stacks[name]
		if len(stack.Files) == 0 {
			stack.Name, stack.Files, stack.Err = printable(name), matches[:1], checkDiscovered(name, matches)
			stacks[name] = stack
		}
	}
	// A file that a listed stack uses is not a stack of its own as well.
	for _, listed := range spec.Stacks {
		for _, file := range listed.Files {
			name := path.Base(path.Dir(path.Clean(file)))
			if slices.Equal(found[name], []string{path.Clean(file)}) && !isListed(spec, name) {
				delete(stacks, name)
			}
		}
	}
	// An entry that only adds settings goes when its directory does.
	maps.DeleteFunc(stacks, func(_ string, stack Stack) bool { return len(stack.Files) == 0 })
	if len(stacks) > sourceapi.MaxStacks {
		return nil, fmt.Errorf("the Source has %d stacks and the limit is %d; narrow the pattern, or use two Sources",
			len(stacks), sourceapi.MaxStacks)
	}
	sorted := slices.SortedFunc(maps.Values(stacks), func(a, b Stack) int { return cmp.Compare(a.Name, b.Name) })
	for i := range sorted {
		stack := &sorted[i]
		stack.Stack = stack.WithDefaults(spec.Defaults)
		for _, other := range stack.After {
			if _, exists := stacks[other]; !exists && stack.Err == nil {
				stack.Err = fmt.Errorf("it comes after %s, which is not a stack of this commit; "+
					"add that stack, or correct `after` in the Source", other)
			}
		}
	}
	return sorted, nil
}

// printable makes a directory's name fit for a label. It quotes one that is not, as cleaning it could give
// the name of another stack.
func printable(name string) string {
	if text.Line(name) != name {
		return strconv.Quote(name)
	}
	return name
}

func isListed(spec sourceapi.SourceSpec, name string) bool {
	return slices.ContainsFunc(spec.Stacks, func(listed sourceapi.Stack) bool { return listed.Name == name })
}

// discover groups the files that match by the name of their directory. As in a shell, * matches no hidden name.
func discover(pattern string, files fs.FS) map[string][]string {
	if pattern == "" {
		return nil
	}
	pattern = path.Clean(pattern)
	matches, _ := fs.Glob(files, pattern) // Validation has passed the pattern.
	// Nothing matches inside a submodule, and the stack that was meant to be there must not be passed over in silence.
	dirs, _ := fs.Glob(files, path.Dir(pattern))
	for _, dir := range dirs {
		inside := path.Join(dir, path.Base(pattern))
		if _, err := fs.Stat(files, inside); errors.Is(err, git.ErrSubmodule) {
			matches = append(matches, inside)
		}
	}
	found := map[string][]string{}
	for _, match := range matches {
		hidden := strings.Count("/"+match, "/.") > strings.Count("/"+pattern, "/.")
		if info, err := fs.Stat(files, match); !hidden && (err != nil || !info.IsDir()) {
			name := path.Base(path.Dir(match))
			found[name] = append(found[name], match)
		}
	}
	return found
}

func checkDiscovered(name string, matches []string) error {
	if errs := v1alpha1.ValidateStackName(name, nil); len(errs) > 0 {
		return fmt.Errorf("the directory of %s gives the stack its name, which %s", matches[0], errs[0].Detail)
	}
	if len(matches) > 1 {
		return fmt.Errorf("%s would each be this stack; rename a directory, or list the stack with its files",
			text.List(matches))
	}
	return nil
}
