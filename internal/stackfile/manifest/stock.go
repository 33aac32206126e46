package manifest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// This file knows where `docker stack deploy` fails to read a variable, or reads it in a surprising way.

// dollar matches each $ as docker/cli does. Its groups are the opening brace,
// the name, the operator and the operator's argument.
var dollar = regexp.MustCompile(`\$(?:\$|(\{)?([_a-zA-Z]\w*)(?:(:?[-?])([^}]*))?(\})?)?`)

var alternative = regexp.MustCompile(`^\$\{\w+:?\+`)

// twoQuestions is a ${A?message} with a :? in the message, which Docker takes for the operator.
var twoQuestions = regexp.MustCompile(`\$\{\w+\?[^}]*:\?`)

// braceInArgument is a variable with a { in its message, or with one in its default that starts no other variable.
var braceInArgument = regexp.MustCompile(`\$\{\w+:?(\?[^}]*|-[^}$]*)\{`)

// hasAlternative reports whether text has a ${A+x} or a ${A:+x} outside any default.
func hasAlternative(text string) bool {
	return slices.ContainsFunc(dollar.FindAllStringIndex(text, -1), func(match []int) bool {
		return alternative.MatchString(text[match[0]:])
	})
}

func hasNestedVariable(text string) bool {
	return slices.ContainsFunc(dollar.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return strings.Contains(match[4], "$")
	})
}

func isImageOrPort(n *tree.Node) bool {
	return n.Key == "image" || (n.Parent() != nil && n.Parent().Key == "ports")
}

// typedField matches the paths of the fields that hold a number, a size, a duration, a flag or one of a few words,
// and of those that Docker lacks.
var typedField = regexp.MustCompile(`^include\[|^services\.[^.]+\.(` +
	`extends(\.\w+)?|scale|cpus|mem_limit|mem_reservation|pids_limit|stop_grace_period|init|tty|stdin_open|read_only|` +
	`ports\[\d+\]\.(target|published)|ulimits\..+|` +
	`healthcheck\.(disable|interval|timeout|retries|start_period|start_interval)|` +
	`deploy\.(mode|replicas|endpoint_mode|(update_config|rollback_config|restart_policy)\.\w+|` +
	`resources\.\w+\.(cpus|memory|pids)|placement\.max_replicas_per_node))$`)

// allowsNoDollar reports whether Docker refuses what it leaves of ${A:-${B}} in this field, so that expanding the
// default there breaks no file that works.
func allowsNoDollar(n *tree.Node) bool {
	return isImageOrPort(n) || typedField.MatchString(n.Path())
}

// check gives the error or the warnings for a text that Docker has read as result, or has refused.
func (in *interpolator) check(n *tree.Node, text, result string, refused bool) error {
	if braceInArgument.MatchString(text) && !in.composeGives(text, result) {
		in.warnings.Advise(n, "Docker ends a variable at the first }, and keeps the rest as text; "+
			"take the braces out of its default or message")
	}
	stray := false
	for _, match := range dollar.FindAllStringSubmatch(text, -1) {
		if match[0] == "$$" {
			continue
		}
		ref := reference{braced: match[1] != "", name: match[2], operator: match[3], argument: match[4]}
		if ref.name == "" || (ref.braced && match[5] == "") {
			stray = true
		} else if err := in.checkReference(n, ref); err != nil {
			return err
		}
	}
	switch {
	case refused:
		return n.Errorf(noVariable)
	case hasAlternative(text):
		in.warnings.Add(n, "Docker drops the $ of ${NAME:+text} if another variable follows; "+
			"deploy with `stackop apply`, which reads it as Docker Compose does")
	case stray:
		in.warnings.Add(n, "a $ that starts no variable is dropped; write $$ for a dollar sign")
	}
	return nil
}

func (in *interpolator) composeGives(text, result string) bool {
	expander := Expander{Lookup: in.Lookup, Room: len(result)}
	expanded, err := expander.Expand(text)
	return err == nil && expanded.Text == result
}

func (in *interpolator) checkReference(n *tree.Node, ref reference) error {
	value, set := in.Lookup(ref.name)
	if ref.operator != "" && !ref.braced {
		in.warnings.AddCause(n, "Docker takes all that follows $%s%s as part of the variable; write ${%[1]s}",
			ref.name, ref.operator)
	}
	required := strings.HasSuffix(ref.operator, "?")
	switch {
	case required && (!set || (value == "" && ref.operator == ":?")):
		return in.required(n, ref.name, ref.argument)
	case ref.operator != "" && !ref.braced:
	case required && strings.Contains(ref.argument, "-"):
		in.warnings.Add(n, "Docker reads the - in the message of %s as the start of a default, "+
			"and uses that in place of the value; take the - out", ref.name)
	case !required && strings.Contains(ref.argument, "$"):
		in.warnings.AddCause(n, "Docker does not expand a variable within the default of %s; use one variable",
			ref.name)
	case ref.operator == "-" && strings.Contains(ref.argument, ":-"):
		in.warnings.Advise(n, "Docker gives what follows the :- in the default of %s, whether or not that is set; "+
			"write ${%[1]s:-default}", ref.name)
	case ref.operator == "" && !set:
		in.warnUnset(n, ref.name)
	}
	return nil
}

// nestedDefault is ${A:-...} with a variable in the default, which may have a default of its own.
var nestedDefault = regexp.MustCompile(`\$\{(\w+)(:?-)([^{}$]*(?:(?:\$\{[^{}]*\}|\$\w+)[^{}$]*)+)\}`)

// flatten replaces each ${A:-$B} with ${A} or with $B, as Docker Compose would choose. It joins $B to
// any word that follows, and so is only for stored manifests, whose specs must stay as they are.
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
