package manifest

import (
	"regexp"
	"strings"

	"github.com/docker/cli/cli/compose/template"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// Variables is where ${VAR} comes from.
type Variables struct {
	Values map[string]string
	// Advice says how to set a variable. By default it points to the manifest's variables.
	Advice func(name string) string
}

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

// dollar matches each $ as docker/cli does. Its groups are the opening brace,
// the name, the operator and the operator's argument.
var dollar = regexp.MustCompile(`\$(?:\$|(\{)?([_a-zA-Z]\w*)(?:(:?[-?])([^}]*))?(\})?)?`)

// Interpolate replaces the variables in every value under n, with the result
// that `docker stack deploy` has, and warns wherever that result would surprise.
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
	// Docker does not expand a default. In an image or a port it then fails, so expanding it breaks
	// no file that works today.
	if n.Key == "image" || (n.Parent() != nil && n.Parent().Key == "ports") {
		text = in.flatten(text)
	}
	stray := false
	for _, match := range dollar.FindAllStringSubmatch(text, -1) {
		if match[0] == "$$" {
			continue
		}
		ref := reference{braced: match[1] != "", name: match[2], operator: match[3], argument: match[4]}
		if ref.name == "" || (ref.braced && match[5] == "") {
			stray = true
		} else if err := in.check(n, ref); err != nil {
			return "", err
		}
	}
	// The library's error is not used, because it repeats the whole value.
	result, err := template.Substitute(text, in.Lookup)
	switch {
	case err != nil:
		return "", n.Errorf("a $ starts no variable; " +
			"write $$ for a dollar sign, or one of ${NAME}, ${NAME:-default} and ${NAME:?message}")
	case stray:
		in.warnings.Add(n, "a $ that starts no variable is dropped; write $$ for a dollar sign")
	}
	return result, nil
}

// reference is one use of a variable: ${name:-argument}.
type reference struct {
	name, operator, argument string
	braced                   bool
}

func (in *interpolator) check(n *tree.Node, ref reference) error {
	value, set := in.Lookup(ref.name)
	in.bytes += len(value)
	if in.bytes > tree.MaxExpandedBytes {
		return n.Errorf("the variables add up to more than %d bytes; repeat them less", tree.MaxExpandedBytes)
	}
	required := strings.HasSuffix(ref.operator, "?")
	switch {
	case required && (!set || (value == "" && ref.operator == ":?")):
		return n.Errorf("%s is required (%s); %s", ref.name, ref.argument, in.advice(ref.name))
	case required && strings.Contains(ref.argument, "-"):
		in.warnings.Add(n, "Docker reads the - in the message of %s as the start of a default, "+
			"and uses that in place of the value; take the - out", ref.name)
	case ref.operator != "" && !ref.braced:
		in.warnings.Add(n, "Docker takes all that follows $%s%s as part of the variable; write ${%[1]s}",
			ref.name, ref.operator)
	case !required && strings.Contains(ref.argument, "$"):
		in.warnings.AddCause(n, "Docker does not expand a variable within the default of %s; use one variable",
			ref.name)
	case ref.operator == "" && !set:
		in.warnings.AddCause(n, "%s is not set, so it is empty; %s, or write $$ to leave it to the container",
			ref.name, in.advice(ref.name))
	}
	return nil
}

// nestedDefault is ${A:-...} with a variable in the default, which may have a default of its own.
var nestedDefault = regexp.MustCompile(`\$\{(\w+)(:?-)([^{}$]*(?:(?:\$\{[^{}]*\}|\$\w+)[^{}$]*)+)\}`)

// flatten replaces each ${A:-$B} with ${A} or with $B, as Docker Compose would choose.
func (in *interpolator) flatten(text string) string {
	for range 4 {
		text = nestedDefault.ReplaceAllStringFunc(text, func(match string) string {
			parts := nestedDefault.FindStringSubmatch(match)
			if value, set := in.Lookup(parts[1]); value != "" || (set && parts[2] == "-") {
				return "${" + parts[1] + "}"
			}
			return parts[3]
		})
	}
	return text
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
