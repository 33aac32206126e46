package manifest

import (
	"errors"
	"regexp"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// Expander replaces the variables in a text as Docker Compose does. The forms are $A, ${A}, and ${A-x}, ${A+x} and
// ${A?x}, in which a colon before the sign makes an empty variable count as unset. The x may hold variables too.
type Expander struct {
	Lookup func(name string) (string, bool)
	// KeepWords leaves a $word as it is if no such variable is set.
	KeepWords bool
	// Room is how many more bytes the variables may add. Expand uses it up.
	Room int
}

// Expansion is an expanded text, with all that its reader may want to warn of.
type Expansion struct {
	Text string
	// Unset names the variables that were taken as empty.
	Unset []string
	// KeptWord says that KeepWords had an effect.
	KeptWord bool
	// Malformed says that some ${ starts none of the forms. It is left as it is.
	Malformed bool
}

// RequiredError is a ${Name?Message} whose variable is not set. The message is not expanded.
type RequiredError struct {
	Name, Message string
}

func (e *RequiredError) Error() string {
	return e.Name + " is required"
}

var (
	errNoRoom  = errors.New("the variables add up to too many bytes; repeat other variables less")
	errTooDeep = errors.New("the variables are nested too deeply; use fewer within one another")

	bareName = regexp.MustCompile(`^[_a-zA-Z]\w*`)
	// bracedStart matches up to the argument. Its groups are the name and the operator.
	bracedStart = regexp.MustCompile(`^\{([_a-zA-Z]\w*)(?:(:?[-+?])|\})`)
)

// Expand expands one text. No error repeats any of it, apart from a variable's name.
func (e *Expander) Expand(text string) (Expansion, error) {
	run := expansion{Expander: e}
	err := run.write(text, 0)
	run.result.Text = run.out.String()
	return run.result, err
}

// expansion is the state of one call to Expand.
type expansion struct {
	*Expander
	out    strings.Builder
	result Expansion
}

func (x *expansion) write(text string, depth int) error {
	if depth > tree.MaxDepth {
		return errTooDeep
	}
	closers := closingBraces(text)
	for at := 0; ; {
		literal, rest, found := strings.Cut(text[at:], "$")
		x.out.WriteString(literal)
		if !found {
			return nil
		}
		at += len(literal) + 1
		ref, length := parseReference(rest, closers[at]-at)
		at += length
		if ref.name == "" {
			x.out.WriteByte('$')
			x.result.Malformed = x.result.Malformed || strings.HasPrefix(rest, "{")
		} else if err := x.replace(ref, depth); err != nil {
			return err
		}
	}
}

// parseReference reads what follows a $, where closer is the place of the closing brace, if there is one.
// A reference with no name stands for a dollar sign.
func parseReference(text string, closer int) (ref reference, length int) {
	if strings.HasPrefix(text, "$") {
		return reference{}, 1
	}
	if start := bracedStart.FindStringSubmatch(text); start != nil && closer > 0 {
		ref = reference{braced: true, name: start[1], operator: start[2]}
		if ref.operator != "" {
			ref.argument = text[len(start[0]):closer]
		}
		return ref, closer + 1
	}
	name := bareName.FindString(text)
	return reference{name: name}, len(name)
}

// closingBraces maps the place of the brace of each ${ to that of the brace that balances it. Where none does,
// as in ${A:-{}, the next closing brace counts.
func closingBraces(text string) map[int]int {
	closers := map[int]int{}
	var open, waiting []int
	for i := range len(text) {
		switch {
		case text[i] == '{':
			open = append(open, i)
			if i > 0 && text[i-1] == '$' {
				waiting = append(waiting, i)
			}
		case text[i] == '}' && len(open) > 0:
			for _, opener := range waiting {
				closers[opener] = i
			}
			opener := open[len(open)-1]
			if _, isReference := closers[opener]; isReference {
				closers[opener] = i
			}
			open, waiting = open[:len(open)-1], waiting[:0]
		}
	}
	return closers
}

func (x *expansion) replace(ref reference, depth int) error {
	value, set := x.Lookup(ref.name)
	sign, needsValue := strings.CutPrefix(ref.operator, ":")
	given := set && (value != "" || !needsValue)
	switch {
	case sign == "-" && !given, sign == "+" && given:
		return x.write(ref.argument, depth+1)
	case sign == "?" && !given:
		return &RequiredError{Name: ref.name, Message: ref.argument}
	case !set && !ref.braced && x.KeepWords:
		value, x.result.KeptWord = "$"+ref.name, true
	case !set && sign == "":
		x.result.Unset = append(x.result.Unset, ref.name)
	}
	x.Room -= len(value)
	if x.Room < 0 {
		return errNoRoom
	}
	x.out.WriteString(value)
	return nil
}
