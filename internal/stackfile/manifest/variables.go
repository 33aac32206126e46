package manifest

import (
	"errors"
	"strings"

	"github.com/docker/cli/cli/compose/template"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// Variables is where ${VAR} comes from.
type Variables struct {
	Values map[string]string
	// Advice says how to set a variable. By default it points to the manifest's variables.
	Advice func(name string) string
	// Origin says where the text that uses them comes from.
	Origin Origin
}

// Origin decides whose reading of a variable counts, where `docker stack deploy` and Docker Compose differ.
type Origin uint8

const (
	// Stored is a manifest in the swarm. Whatever Docker makes of a value counts, so that its specs never change.
	Stored Origin = iota
	// Given is a file on the command line. Docker's reading counts, except in a value that has ${A+x}. Docker
	// refuses that form, but forgets the error if another variable follows, and then gives {A+x}.
	Given
	// Included is a file that only Docker Compose would read, so Compose's reading counts.
	Included
)

// Lookup returns a variable's value, and whether it is set.
func (v Variables) Lookup(name string) (string, bool) {
	value, set := v.Values[name]
	return value, set
}

func (v Variables) advice(name string) string {
	if v.Advice != nil {
		return v.Advice(name)
	}
	return "set it under variables, or use `stackop apply --env-file`"
}

// Interpolate replaces the variables in every value under n, with the result that `docker stack deploy` has, and
// warns wherever that result would surprise. The forms that only Docker Compose knows get Compose's result.
func Interpolate(n *tree.Node, variables Variables, warnings *tree.Warnings) error {
	in := interpolator{Variables: variables, warnings: warnings}
	return n.Walk(func(n *tree.Node) error {
		if n.Kind != tree.String || !strings.Contains(n.Text, "$") {
			return nil
		}
		text, err := in.expand(n, n.Text)
		n.Text = text
		return err
	})
}

// maxReferences bounds the work that variables can cause.
const maxReferences = 100_000

type interpolator struct {
	Variables
	warnings          *tree.Warnings
	references, bytes int
}

func (in *interpolator) expand(n *tree.Node, text string) (string, error) {
	in.references += strings.Count(text, "$") - 2*strings.Count(text, "$$")
	if in.references > maxReferences {
		return "", n.Errorf("the file uses variables more than %d times; use fewer", maxReferences)
	}
	// Inline configs are full of $$, which needs none of the slow work below.
	if !strings.Contains(strings.ReplaceAll(text, "$$", ""), "$") {
		return strings.ReplaceAll(text, "$$", "$"), nil
	}
	if in.Origin == Included {
		return in.asCompose(n, text)
	}
	if in.Origin == Stored && isImageOrPort(n) {
		text = in.flatten(text)
	}
	if err := in.countBytes(n, text); err != nil {
		return "", err
	}
	// The library's error is not used, because it repeats the whole value.
	result, err := template.Substitute(text, in.Lookup)
	switch {
	case hasAlternative(text) && (err != nil || in.Origin == Given), err != nil && twoQuestions.MatchString(text):
		return in.asCompose(n, text)
	case err == nil && hasNestedVariable(text) && strings.ContainsAny(result, "$}") && allowsNoDollar(n):
		return in.asCompose(n, text)
	}
	if err := in.check(n, text, result, err != nil); err != nil {
		return "", err
	}
	return result, nil
}

// countBytes bounds what the variables of a text add, before they are replaced.
func (in *interpolator) countBytes(n *tree.Node, text string) error {
	for _, match := range dollar.FindAllStringSubmatch(text, -1) {
		in.bytes += len(in.Values[match[2]])
	}
	if in.bytes > tree.MaxExpandedBytes {
		return n.Errorf("the variables add up to more than %d bytes; repeat them less", tree.MaxExpandedBytes)
	}
	return nil
}

func (in *interpolator) asCompose(n *tree.Node, text string) (string, error) {
	expander := Expander{Lookup: in.Lookup, Room: tree.MaxExpandedBytes - in.bytes}
	expanded, err := expander.Expand(text)
	in.bytes = tree.MaxExpandedBytes - expander.Room
	if required, ok := errors.AsType[*RequiredError](err); ok {
		return "", in.required(n, required.Name, required.Message)
	}
	switch {
	case err != nil:
		return "", n.Errorf("%v", err)
	case expanded.Malformed:
		return "", n.Errorf(noVariable)
	}
	for _, name := range expanded.Unset {
		in.warnUnset(n, name)
	}
	return expanded.Text, nil
}

const noVariable = "a $ starts no variable; " +
	"write $$ for a dollar sign, or one of ${NAME}, ${NAME:-default}, ${NAME:+text} and ${NAME:?message}"

func (in *interpolator) required(n *tree.Node, name, message string) error {
	return n.Errorf("%s is required (%s); %s", name, message, in.advice(name))
}

func (in *interpolator) warnUnset(n *tree.Node, name string) {
	in.warnings.AddCause(n, "%s is not set, so it is empty; %s, or write $$ to leave it to the container",
		name, in.advice(name))
}

// reference is one use of a variable: ${name:-argument}.
type reference struct {
	name, operator, argument string
	braced                   bool
}

// Escape doubles every $ under n, so that Interpolate gives n back.
func Escape(n *tree.Node) {
	if n.Kind == tree.String {
		n.Text = strings.ReplaceAll(n.Text, "$", "$$")
	}
	for _, child := range n.Children() {
		Escape(child)
	}
}
