package sops

import (
	"bytes"
	"strings"
)

func printINI(documents []*node) ([]byte, error) {
	out := bytes.NewBuffer([]byte{})
	sections := documents[0].children
	for i, section := range sections {
		entries := section.children
		if i == 0 && len(entries) == 0 {
			continue
		}
		if len(entries) > 0 && entries[0].kind == commentNode {
			writeINIComment(out, entries[0].value.text, false)
		}
		if i > 0 {
			out.WriteString("[" + section.key + "]\n")
		}
		if err := writeINIEntries(out, entries); err != nil {
			return nil, err
		}
		if i < len(sections)-1 {
			out.WriteByte('\n')
		}
	}
	return out.Bytes(), nil
}

// writeINIEntries aligns the equals signs, and puts each comment above the entry that it follows in the tree.
func writeINIEntries(out *bytes.Buffer, entries []*node) error {
	width := 0
	for _, entry := range entries {
		width = max(width, len(quoteINIKey(entry.key)))
	}
	for i, entry := range entries {
		if entry.kind == commentNode {
			continue
		}
		if i+1 < len(entries) && entries[i+1].kind == commentNode {
			writeINIComment(out, entries[i+1].value.text, true)
		}
		key := quoteINIKey(entry.key)
		out.WriteString(key + strings.Repeat(" ", width-len(key)) + " = " + quoteINIValue(entry.value.String()) + "\n")
		if out.Len() > maxOutput {
			return errLongOutput
		}
	}
	return nil
}

// writeINIComment gives each line a marker. sops trims an entry's unmarked lines, but not a section's.
func writeINIComment(out *bytes.Buffer, text string, trim bool) {
	if text == "" {
		return
	}
	for line := range strings.SplitSeq(text, "\n") {
		marker := ";"
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			marker, line = line[:1], strings.TrimSpace(line[1:])
		} else if trim {
			line = strings.TrimSpace(line)
		}
		out.WriteString(marker + " " + line + "\n")
	}
}

func quoteINIKey(key string) string {
	switch {
	case strings.ContainsAny(key, `"=:`):
		return "`" + key + "`"
	case strings.Contains(key, "`"):
		return `"""` + key + `"""`
	}
	return key
}

func quoteINIValue(value string) string {
	switch {
	case strings.ContainsAny(value, "\n`"):
		return `"""` + value + `"""`
	case strings.ContainsAny(value, "#;"):
		return "`" + value + "`"
	case value != strings.TrimSpace(value):
		return `"` + value + `"`
	}
	return value
}
