package bundle

import (
	"regexp"
	"strings"

	"github.com/docker/cli/cli/compose/template"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

var (
	assignment    = regexp.MustCompile(`^(?:export[ \t]+)?([\pL\d_.\[\]-]+)[ \t]*(?:([=:])[ \t]*|$)`)
	inlineComment = regexp.MustCompile(`[ \t]#.*`)
	singleQuoted  = regexp.MustCompile(`^'([^']*)'`)
	doubleQuoted  = regexp.MustCompile(`(?s)^"((?:[^"\\]|\\.)*)"`)
	reference     = regexp.MustCompile(`\$\$|\$([_a-zA-Z]\w*)|\$\{([_a-zA-Z]\w*)(:?-[^}]*)?\}`)
	unescape      = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, "$$")
)

// parseDotEnv adds the variables of a file given with --env-file to values,
// except those that fixed holds. `docker stack deploy` has no such flag, so the
// file is read as Docker Compose and a shell read it: with quotes, comments and
// variables. No message repeats any of a line, which may hold a secret.
func parseDotEnv(file string, data []byte, values, fixed map[string]string, warnings *tree.Warnings) error {
	text, err := readText(file, data)
	if err != nil {
		return err
	}
	for line := 1; text != ""; line++ {
		text = strings.TrimLeft(text, blanks)
		first, rest, _ := strings.Cut(text, "\n")
		if first == "" || first[0] == '#' {
			text = rest
			continue
		}
		at := &tree.Node{Position: tree.Position{File: file, Line: line}}
		head := assignment.FindStringSubmatch(first)
		if head == nil {
			return at.Errorf("the line is not NAME=VALUE; correct it, or start a comment with #")
		}
		value, length, err := dotEnvValue(at, text[len(head[0]):], strings.HasSuffix(head[0], head[2]))
		if err != nil {
			return err
		}
		if _, isFixed := fixed[head[1]]; head[2] != "" && !isFixed {
			values[head[1]] = expand(at, value, values, warnings)
			if len(values[head[1]]) > tree.MaxBytes {
				return at.Errorf("the value has more than %d bytes; repeat other variables less", tree.MaxBytes)
			}
		}
		end := len(head[0]) + length
		line += strings.Count(text[:end], "\n")
		_, text, _ = strings.Cut(text[end:], "\n")
	}
	return nil
}

// blanks may indent a line. Web pages leave no-break spaces in what is copied from them.
const blanks = " \t\u00a0"

// readText returns a file of variables as UTF-8.
func readText(file string, data []byte) (string, error) {
	if len(data) > tree.MaxBytes {
		return "", tree.Position{File: file, Line: 1}.Errorf("the file has more than %d bytes; check the path",
			tree.MaxBytes)
	}
	text, err := tree.Text(file, data)
	return string(text), err
}

// dotEnvValue reads the value that text starts with, and noSpace says that no
// blank came after the =. A $ that must stay as it is comes back doubled.
func dotEnvValue(at *tree.Node, text string, noSpace bool) (value string, length int, err error) {
	var quoted []string
	switch {
	case strings.HasPrefix(text, "'"):
		quoted = singleQuoted.FindStringSubmatch(text)
		if quoted != nil {
			value = strings.ReplaceAll(quoted[1], "$", "$$")
		}
	case strings.HasPrefix(text, `"`):
		quoted = doubleQuoted.FindStringSubmatch(text)
		if quoted != nil {
			value = unescape.Replace(quoted[1])
		}
	case strings.HasPrefix(text, "#") && !noSpace:
		return "", 0, nil
	default:
		line, _, _ := strings.Cut(text, "\n")
		return strings.TrimRight(inlineComment.ReplaceAllString(line, ""), " \t"), len(line), nil
	}
	if quoted == nil {
		return "", 0, at.Errorf("a quote is never closed; close it")
	}
	after, _, _ := strings.Cut(text[len(quoted[0]):], "\n")
	after = strings.TrimSpace(after)
	if after != "" && after[0] != '#' {
		return "", 0, at.Errorf("text follows the closing quote; put the whole value in one pair of quotes")
	}
	return value, len(quoted[0]), nil
}

// expand replaces the variables in a value. It keeps a $word that is no
// variable, since that is most often part of a password or a hash.
func expand(at *tree.Node, value string, values map[string]string, warnings *tree.Warnings) string {
	lookup := func(name string) (string, bool) {
		value, set := values[name]
		return value, set
	}
	room := tree.MaxBytes
	return reference.ReplaceAllStringFunc(value, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		switch _, set := lookup(parts[1] + parts[2]); {
		case room < 0:
			return ""
		case parts[1] != "" && !set:
			warnings.Add(at,
				"a $ is followed by no variable that is set, so it is kept; put single quotes around the value")
			return match
		case parts[2] != "" && parts[3] == "" && !set:
			warnings.Add(at, "%s is not set, so it is empty; set it above this line", parts[2])
		}
		result, _ := template.Substitute(match, lookup) // the pattern lets through no form that can fail
		room -= len(result)
		return result
	})
}
