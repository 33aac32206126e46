package bundle

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// blank may stand around a name. Web pages leave no-break spaces in what is copied from them.
const blank = `[ \t\v\f\x{85}\x{a0}]`

var (
	// assignment matches up to the value. Its groups are the name and the sign, which a name alone lacks.
	assignment = regexp.MustCompile(
		`^(?:export` + blank + `+)?([\pL\pN_.\[\]-]+)` + blank + `*(?:([=:])` + blank + `*|\n|$)`)
	inlineComment = regexp.MustCompile(`[ \t]#.*`)
	// quotings are tried in order. Docker Compose has only the first two, and so refuses 'C:\dir\'.
	quotings = []*regexp.Regexp{
		regexp.MustCompile(`(?s)^"((?:[^"\\]|\\.)*)"`),
		regexp.MustCompile(`(?s)^'((?:[^'\\]|\\.)*)'`),
		regexp.MustCompile(`^'([^']*)'`),
	}
	// afterQuote is what may follow a closing quote: the end of the line, a comment, or the next assignment.
	afterQuote = regexp.MustCompile(`^(?:` + blank + `*(?:#|\n|$)|` + blank + `+[\pL\pN_.\[\]-]+=)`)
	escape     = regexp.MustCompile(`\\(?:[abfnrtv"\\$]|0\d{0,3})`)

	inSingleQuotes = strings.NewReplacer(`\'`, "'", "$", "$$")
)

// dotEnv is the state of one call to parseDotEnv.
type dotEnv struct {
	values, fixed map[string]string
	expander      manifest.Expander
	warnings      *tree.Warnings
}

// parseDotEnv adds the variables of a file that --env-file or an include names to values, except those that fixed
// holds. `docker stack deploy` has no such file, so it is read as Docker Compose reads it: with quotes, comments and
// variables. No message repeats a value, which may be a secret.
func parseDotEnv(file string, data []byte, values, fixed map[string]string, warnings *tree.Warnings) error {
	text, err := readText(file, data)
	if err != nil {
		return err
	}
	d := &dotEnv{values: values, fixed: fixed, warnings: warnings}
	d.expander = manifest.Expander{
		Lookup: manifest.Variables{Values: values}.Lookup,
		// A $word that is no variable is most often part of a password or a hash.
		KeepWords: true,
		Room:      tree.MaxExpandedBytes,
	}
	for line := 1; text != ""; {
		at := &tree.Node{Position: tree.Position{File: file, Line: line}}
		length, err := d.statement(at, text)
		if err != nil {
			return err
		}
		line += strings.Count(text[:length], "\n")
		text = text[length:]
	}
	return nil
}

// statement reads the white space, the comment or the assignment that text starts with, and returns its length.
func (d *dotEnv) statement(at *tree.Node, text string) (int, error) {
	if rest := strings.TrimLeftFunc(text, unicode.IsSpace); len(rest) < len(text) {
		return len(text) - len(rest), nil
	}
	if text[0] == '#' {
		return len(firstLine(text)), nil
	}
	match := assignment.FindStringSubmatch(text)
	if match == nil {
		return 0, at.Errorf("the line is not NAME=VALUE; correct it, or start a comment with #")
	}
	head, name, sign := match[0], match[1], match[2]
	if sign == "" {
		return len(head), nil
	}
	template, length, err := d.value(at, text[len(head):], !strings.HasSuffix(head, sign))
	if _, isFixed := d.fixed[name]; err == nil && !isFixed {
		err = d.assign(at, name, template)
	}
	return len(head) + length, err
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// value reads the value that text starts with. A $ that must stay as it is comes back doubled.
func (d *dotEnv) value(at *tree.Node, text string, afterBlank bool) (template string, length int, err error) {
	switch {
	case strings.HasPrefix(text, "'"), strings.HasPrefix(text, `"`):
		return d.quotedValue(at, text)
	case strings.HasPrefix(text, "#") && afterBlank:
		return "", 0, nil
	}
	line := firstLine(text)
	return strings.TrimRightFunc(inlineComment.ReplaceAllString(line, ""), unicode.IsSpace), len(line), nil
}

func (d *dotEnv) quotedValue(at *tree.Node, text string) (template string, length int, err error) {
	fault := "a quote is never closed; close it"
	for _, quoting := range quotings {
		quoted := quoting.FindStringSubmatch(text)
		switch {
		case quoted == nil:
		case !afterQuote.MatchString(text[len(quoted[0]):]):
			fault = "text follows the closing quote; put the whole value in one pair of quotes"
		case text[0] == '"':
			return d.unescape(at, quoted[1]), len(quoted[0]), nil
		default:
			return inSingleQuotes.Replace(quoted[1]), len(quoted[0]), nil
		}
	}
	return "", 0, at.Errorf("%s", fault)
}

// unescape replaces the escapes of a value in double quotes.
func (d *dotEnv) unescape(at *tree.Node, value string) string {
	return escape.ReplaceAllStringFunc(value, func(sequence string) string {
		if sequence == `\$` {
			return "$$"
		}
		// These are seldom meant: "C:\files" holds a form feed.
		if strings.ContainsAny(sequence[:2], "abfv0") {
			d.warnings.Advise(at, `a \ starts an escape in double quotes; if it is meant as it is, use single quotes`)
		}
		// An octal escape is \0 and three digits. Docker Compose drops that 0 even if the digits do not follow.
		if digits, octal := strings.CutPrefix(sequence, `\0`); octal {
			sequence = `\` + digits
		}
		if char, _, _, err := strconv.UnquoteChar(sequence, '"'); err == nil {
			return string(char)
		}
		return sequence
	})
}

func (d *dotEnv) assign(at *tree.Node, name, template string) error {
	expanded, err := d.expander.Expand(template)
	if required, ok := errors.AsType[*manifest.RequiredError](err); ok {
		return at.Errorf("%s is required, as this line says; export it, or set it above this line", required.Name)
	}
	switch {
	case err != nil:
		return at.Errorf("%v", err)
	case len(expanded.Text) > tree.MaxBytes:
		return at.Errorf("the value has more than %d bytes; repeat other variables less", tree.MaxBytes)
	case expanded.KeptWord:
		d.warnings.Add(at, "a $ is followed by no variable that is set, so it is kept; "+
			"put single quotes around the value")
	case expanded.Malformed:
		d.warnings.Advise(at, "a ${ starts no variable, so it is kept; "+
			"write it like ${NAME:-default}, or put single quotes around the value")
	}
	for _, unset := range expanded.Unset {
		d.warnings.Add(at, "%s is not set, so it is empty; set it above this line", unset)
	}
	d.values[name] = expanded.Text
	return nil
}

// readText returns a file of variables as UTF-8.
func readText(file string, data []byte) (string, error) {
	if len(data) > tree.MaxBytes {
		return "", tree.Position{File: file, Line: 1}.Errorf("the file has more than %d bytes; check the path",
			tree.MaxBytes)
	}
	text, err := tree.Text(file, data)
	return string(text), err
}
