package bundle

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// Hidden stands for a decrypted value in a message.
const Hidden = "(hidden)"

// Decrypted is what SOPS files have put into a stack outside its secrets. None of it may be printed.
type Decrypted struct {
	// Values are those of variables, and Configs the names of configs.
	Values, Configs []string
}

// In reports whether text holds a decrypted value.
func (d Decrypted) In(text string) bool {
	return slices.ContainsFunc(d.Values, func(value string) bool { return strings.Contains(text, value) })
}

// Hide takes the values out of a message. One of a few characters would match
// line numbers and parts of words, so that is taken out only where it is quoted.
func (d Decrypted) Hide(message string) string {
	const short = 4
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, value := range slices.SortedFunc(slices.Values(d.Values), longestFirst) {
		message = strings.ReplaceAll(message, strconv.Quote(value), Hidden)
		if len(value) >= short {
			message = strings.ReplaceAll(message, value, Hidden)
		}
	}
	return message
}

// decrypted tracks where decrypted values go. A message can quote any piece of a
// value, so one about a line that uses such a variable is replaced as a whole.
type decrypted struct {
	Decrypted
	// variables has the decrypted ones, each with every value that it has been given.
	variables map[string][]string
	// filledConfigs are the configs whose content a decrypted variable is in.
	filledConfigs []string
	// files are the encrypted files of variables, and unopened all the files that no key was given for.
	files, unopened []string
	uses            []use
}

// use is a field that an encrypted variable is filled into.
type use struct {
	at              tree.Position
	field, variable string
}

func (d *decrypted) addVariable(name, value string) {
	if d.variables == nil {
		d.variables = map[string][]string{}
	}
	d.variables[name] = append(d.variables[name], value)
	d.addValue(value)
}

func (d *decrypted) addValue(value string) {
	if value != "" {
		d.Values = append(d.Values, value)
	}
}

var variableName = regexp.MustCompile(`\$\{?(\w+)`)

// noteUses must be called before n is interpolated.
func (d *decrypted) noteUses(n *tree.Node) {
	if len(d.variables) == 0 {
		return
	}
	_ = n.Walk(func(n *tree.Node) error {
		for _, match := range variableName.FindAllStringSubmatch(n.Text, -1) {
			if d.variables[match[1]] != nil {
				d.uses = append(d.uses, use{n.Position, n.Path(), match[1]})
			}
		}
		return nil
	})
}

// useAt finds the use that a message is about.
func (d *decrypted) useAt(message string) (use, bool) {
	for _, u := range d.uses {
		if strings.HasPrefix(message, (&tree.Error{Position: u.at}).Error()) {
			return u, true
		}
	}
	return use{}, false
}

var lineOfFile = regexp.MustCompile(`^line \d+: `)

func (d *decrypted) concealWarning(warning string) string {
	if u, found := d.useAt(warning); found {
		cause := "gets a warning, which is not shown because it could quote the encrypted variable " + u.variable
		return (&tree.Error{Position: u.at, Field: u.field, Cause: cause}).Error()
	}
	for _, file := range d.files {
		if rest, found := strings.CutPrefix(warning, file+": "); found && lineOfFile.MatchString(rest) {
			return file + ": " + lineOfFile.FindString(rest) + "a $, a # or a quote in the decrypted value may not " +
				"be read as you meant; put the value in single quotes"
		}
	}
	return d.Hide(warning)
}

func (d *decrypted) concealWarnings(warnings []string) []string {
	var concealed []string
	for _, warning := range warnings {
		concealed = append(concealed, d.concealWarning(warning))
	}
	return concealed
}

func (d *decrypted) concealError(err error) error {
	fault, ok := errors.AsType[*tree.Error](err)
	if !ok || len(d.Values)+len(d.files) == 0 {
		return err
	}
	concealed := tree.Error{Position: fault.Position, Field: d.Hide(fault.Field), Cause: d.Hide(fault.Cause)}
	if u, found := d.useAt(fault.Error()); found {
		concealed.Field = u.field
		concealed.Cause = "is not valid once the encrypted variable " + u.variable + " is filled in; " +
			"the reason is not shown, because it could quote the value"
		if len(d.unopened) > 0 {
			return &UncheckedError{Variable: u.variable}
		}
	} else if fault.Line > 0 && slices.Contains(d.files, fault.File) {
		concealed.Field, concealed.Cause = "", "once decrypted, the line is not NAME=VALUE; correct it with sops"
	}
	return &concealed
}

// UncheckedError means that a stack cannot be checked to its end with a stand-in for an encrypted variable.
type UncheckedError struct{ Variable string }

func (e *UncheckedError) Error() string {
	return "it cannot be checked further without the key for the variable " + e.Variable
}

// refuseToPrint fails if a Compose file, with its configs inline, holds anything that was decrypted.
func (d *decrypted) refuseToPrint(root *tree.Node) error {
	const fix = "which is never printed; deploy with `stackop apply --sops`, or make it a secret"
	if len(d.Configs) > 0 {
		return &tree.Error{Cause: "the manifest would hold the decrypted config " + d.Configs[0] + ", " + fix}
	}
	refuse := func(field string) error {
		return &tree.Error{Cause: "the manifest would hold a decrypted variable in " + field + ", " + fix}
	}
	if len(d.uses) > 0 {
		return refuse(d.uses[0].field)
	}
	return root.Walk(func(n *tree.Node) error {
		if d.fills(n) {
			return refuse(n.Path())
		}
		return nil
	})
}

// fills reports whether n has taken a decrypted variable's whole value, with no $ to show it.
func (d *decrypted) fills(n *tree.Node) bool {
	parent := cmp.Or(n.Parent(), n).Key
	takesValues := n.Key == "content" || parent == "environment" || parent == "labels"
	return takesValues && slices.Contains(d.Values, n.String())
}
