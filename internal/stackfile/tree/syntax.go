package tree

import (
	"bytes"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

var (
	syntaxError   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// syntaxFixes pairs words of the parser's messages with what usually fixes the fault.
var syntaxFixes = []struct{ words, fix string }{
	{"end of stream", "close the quote, and check that the file is not cut short"},
	{"expected ',' or", "add the comma or close the bracket, and check that the file is not cut short"},
	{"expected node content", "add the value, and check that the file is not cut short"},
	{"expected ':'", "write `key: value`, and check that the file is not cut short"},
	{"tab character", "indent with spaces"},
	{"cannot start any token", "indent with spaces, and quote a value that starts with @, % or `"},
	{"mapping values are not allowed", "check the indentation, and quote a value that holds a colon and a space"},
	{"escape", "use single quotes around a backslash"},
	{"hexdecimal", "use single quotes around a backslash"},
	{"alphabetic or numeric", "quote a value that starts with * or &"},
	{"max depth", "flatten it"},
}

// explain gives a parser's error a line, which some lack, and a fix.
func explain(text []byte, err error) (line int, cause string) {
	line, cause = 1, err.Error()
	if match := syntaxError.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		line, cause = max(line, 1), match[2]
	}
	// The name is left out, since it may be an unquoted password that starts with a star.
	if match := unknownAnchor.FindStringSubmatch(cause); match != nil {
		offset := max(bytes.Index(text, []byte("*"+match[1])), 0)
		return lineAt("", text, offset).Line,
			"an alias has no anchor; define the anchor above it, or quote a value that starts with *"
	}
	if strings.Contains(cause, "control characters") {
		offset := bytes.IndexFunc(text, func(r rune) bool {
			return (unicode.IsControl(r) && r != '\n' && r != '\t') || r == 0xFFFE || r == 0xFFFF
		})
		return lineAt("", text, max(offset, 0)).Line, "there is a control character; remove it"
	}
	line = faultLine(text, line, err)
	if at, cause := pasteFix(text, line); cause != "" {
		return at, cause
	}
	for _, known := range syntaxFixes {
		if strings.Contains(cause, known.words) {
			return line, "not valid YAML: " + cause + "; " + known.fix
		}
	}
	return line, "not valid YAML: " + cause + "; check the indentation and quotes"
}

// NoBreakSpace looks like a space and is none to YAML. Text from web pages and chats is full of them.
const NoBreakSpace = "\u00a0"

const noBreakSpaceFix = "there is a no-break space (U+00A0); replace it with a plain space"

// pasteFix looks, on a faulty line and the one before, for what comes along when text is copied from a page.
func pasteFix(text []byte, faulty int) (line int, cause string) {
	for content := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(content, ":")
		switch line++; {
		case line < faulty-1:
		case line > faulty:
			return 0, ""
		case strings.HasPrefix(content, "```"):
			return line, "this is a Markdown fence; remove it, and the one that closes it"
		case strings.Contains(key, NoBreakSpace) || strings.HasPrefix(value, NoBreakSpace):
			return line, noBreakSpaceFix
		}
	}
	return 0, ""
}

// maxSearchBytes bounds the files that are worth parsing again and again.
const maxSearchBytes = 256 << 10

// faultLine finds the line of a fault, where the parser gives that of the block
// around it. It is the first line after which the file has the same fault.
func faultLine(text []byte, from int, fault error) int {
	if len(text) > maxSearchBytes {
		return from
	}
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	from = min(from, len(ends))
	return from + sort.Search(len(ends)-from, func(i int) bool {
		for decoder := yaml.NewDecoder(bytes.NewReader(text[:ends[from+i-1]])); ; {
			if err := decoder.Decode(new(yaml.Node)); err != nil {
				return err.Error() == fault.Error()
			}
		}
	})
}
