package sops

import (
	"strings"
	"unicode"
)

// defaultSection holds the entries before the first header. Its name is part of their path.
const defaultSection = "DEFAULT"

// An iniParser reads the dialect of gopkg.in/ini.v1, which sops uses. That library is not used here because
// its time is quadratic in the number of lines, and it gives no line numbers.
//
// A section is a mapping. Its comment is its first child, and an entry's comment follows the entry.
type iniParser struct {
	rest string
	line int
	// comment collects the text that belongs to the next header or entry.
	comment strings.Builder
}

func parseINI(text []byte) ([]*node, error) {
	p := &iniParser{rest: string(text)}
	section := &node{kind: mappingNode, key: defaultSection}
	root := &node{kind: mappingNode, children: []*node{section}}
	var count nodeCount
	for p.rest != "" {
		line := strings.TrimLeftFunc(p.nextLine(), unicode.IsSpace)
		if line == "" {
			continue
		}
		err := count.add()
		switch {
		case err != nil:
		case line[0] == '#' || line[0] == ';':
			p.comment.WriteString(line)
		case line[0] == '[':
			section, err = p.header(line)
			root.children = append(root.children, section)
		default:
			err = p.entry(section, line)
		}
		if err != nil {
			return nil, err
		}
	}
	return []*node{root}, nil
}

// nextLine includes the line's end.
func (p *iniParser) nextLine() string {
	end := strings.IndexByte(p.rest, '\n') + 1
	if end == 0 {
		end = len(p.rest)
	}
	line := p.rest[:end]
	p.rest = p.rest[end:]
	p.line++
	return line
}

func (p *iniParser) header(line string) (*node, error) {
	end := strings.LastIndexByte(line, ']')
	if end < 2 {
		return nil, damaged("line %d is not a valid INI header", p.line)
	}
	section := &node{kind: mappingNode, key: line[1:end], line: p.line}
	p.cutComment(line[end:])
	p.moveCommentTo(section, p.line)
	return section, nil
}

func (p *iniParser) entry(section *node, line string) error {
	start := p.line
	key, rest, hasKey := cutINIKey(line)
	value, hasValue := p.value(strings.TrimLeftFunc(rest, unicode.IsSpace))
	if !hasKey || !hasValue {
		return damaged("line %d is not a valid INI entry", start)
	}
	section.children = append(section.children, &node{key: key, value: stringScalar(value), line: start})
	p.moveCommentTo(section, start)
	return nil
}

func cutINIKey(line string) (key, rest string, ok bool) {
	quoted := false
	for _, quote := range []string{`"""`, `"`, "`"} {
		if inside, found := strings.CutPrefix(line, quote); found {
			key, line, _ = strings.Cut(inside, quote)
			quoted = true
			break
		}
	}
	at := strings.IndexAny(line, "=:")
	if at < 0 {
		return "", "", false
	}
	if !quoted {
		key = line[:at]
	}
	key = strings.TrimSpace(key)
	return key, line[at+1:], key != ""
}

func (p *iniParser) value(text string) (string, bool) {
	for _, quote := range []string{`"""`, "`"} {
		if inside, found := strings.CutPrefix(text, quote); found {
			return p.quotedValue(inside, quote)
		}
	}
	text = strings.TrimSpace(text)
	if strings.HasSuffix(text, `\`) {
		return p.continuedValue(text), true
	}
	text = strings.TrimSpace(p.cutComment(text))
	for _, quote := range []string{`"`, `'`} {
		if strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) && strings.Count(text, quote) == 2 {
			return text[1 : len(text)-1], true
		}
	}
	return text, true
}

// quotedValue reads up to the last quote of the first line that has one.
func (p *iniParser) quotedValue(line, quote string) (string, bool) {
	var value strings.Builder
	for {
		if end := strings.LastIndex(line, quote); end >= 0 {
			return value.String() + line[:end], true
		}
		if p.rest == "" {
			return "", false
		}
		value.WriteString(line)
		line = p.nextLine()
	}
}

// continuedValue joins the lines that end in a backslash.
func (p *iniParser) continuedValue(line string) string {
	var value strings.Builder
	for {
		part, more := strings.CutSuffix(line, `\`)
		value.WriteString(part)
		if !more {
			return value.String()
		}
		line = strings.TrimSpace(p.nextLine())
	}
}

// cutComment collects the comment at the end of text, and returns what comes before it.
func (p *iniParser) cutComment(text string) string {
	at := strings.IndexAny(text, "#;")
	if at < 0 {
		return text
	}
	p.comment.WriteString(text[at:])
	return text[:at]
}

// moveCommentTo makes one node of all the collected lines. Only the first one loses its marker.
func (p *iniParser) moveCommentTo(section *node, line int) {
	if text := strings.TrimSpace(p.comment.String()); text != "" {
		section.children = append(section.children, newComment(strings.TrimLeft(text, text[:1]+" "), line))
	}
	p.comment.Reset()
}
