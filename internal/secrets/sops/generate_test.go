package sops_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// A generator writes plain files as people do, from a seed.
type generator struct {
	*rand.Rand
	serial int
	// anchors are the YAML mappings that are complete, and so can be referred to.
	anchors []string
}

func newGenerator(seed int) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// rule returns flags for sops that the generated keys and comments sometimes match.
func (g *generator) rule() []string {
	flags := strings.Fields(g.pick("", "", "",
		"--unencrypted-suffix _pub", "--encrypted-suffix _sec",
		"--unencrypted-regex ^(a|b)|_pub$", "--encrypted-regex ^(a|b|data)|_sec$",
		"--unencrypted-comment-regex sops:mark", "--encrypted-comment-regex sops:mark"))
	if g.oneIn(3) {
		flags = append(flags, "--mac-only-encrypted")
	}
	return flags
}

// key returns a name that no other entry has.
func (g *generator) key(odd ...string) string {
	g.serial++
	stem := g.pick("a", "b", "DB_PASSWORD", "token", "é")
	if len(odd) > 0 && g.oneIn(6) {
		stem = g.pick(odd...)
	}
	return stem + strconv.Itoa(g.serial) + g.pick("", "", "", "_unencrypted", "_pub", "_sec")
}

// line returns text with no line end.
func (g *generator) line() string {
	var text strings.Builder
	for range g.IntN(4) {
		text.WriteString(g.pick("word", "hunter2", " ", "  ", "007", "1.50", "true", "no", "null", "~", "$HOME", "${X}",
			`"`, `'`, "`", `\`, `\n`, "#", " #", ";", ":", ": ", "=", "- ", "[", "}", "<a&b>", "%(x)s", "*", "é", "日本", "😀",
			"2001-02-03", "1:30", "<<", "---", strings.Repeat("long text ", 12)))
	}
	return text.String()
}

func (g *generator) text() string {
	text := g.line()
	for g.oneIn(4) {
		text += g.pick("\n", "\n", "\n\n", "\r\n", "\t", "\x01", "\b", "\u2028", "\u00a0") + g.line()
	}
	// sops cannot print YAML lines that start with a tab: see TestYAMLValueWhoseLinesStartWithATab.
	if strings.HasPrefix(strings.TrimLeft(text, "\n\u2028"), "\t") {
		return "x" + text
	}
	return text
}

func (g *generator) comment(marker string) string {
	return marker + g.pick(" a note", "tight", " sops:mark", " sops:mark", "", "  two # marks ; here", " KEY=old", " é ")
}

func (g *generator) file(format string) []byte {
	switch format {
	case "yaml":
		return []byte(g.yaml())
	case "json":
		return []byte(g.jsonObject(0))
	case "env":
		return []byte(g.dotenv())
	case "ini":
		return []byte(g.ini())
	}
	data := make([]byte, g.IntN(1<<g.IntN(14)))
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return append(data, g.text()...)
}

func (g *generator) dotenv() string {
	var out strings.Builder
	end := g.pick("\n", "\n", "\n", "\r\n")
	for range 1 + g.IntN(12) {
		if g.oneIn(3) {
			out.WriteString(g.comment("#") + end)
		}
		out.WriteString(g.key("export A", " a", "a.b") + "=" + g.line() + end + g.pick("", "", "\n"))
	}
	return out.String()
}

func (g *generator) ini() string {
	var lines []string
	comments := func() {
		for g.oneIn(4) {
			lines = append(lines, g.comment(g.pick(";", "#")+g.pick("x", " x")))
		}
	}
	for section := range 1 + g.IntN(4) {
		if section > 0 || !g.oneIn(3) {
			comments()
			name := g.pick(g.key("a b", "a.b"), g.key(), "twice", "DEFAULT")
			lines = append(lines, "["+name+"]"+g.pick("", "", " ; beside"))
		}
		for range g.IntN(5) {
			comments()
			key := g.pick(g.key("a b", "a.b"), g.key(), "`"+g.key("a=b", `a"b`)+"`")
			lines = append(lines, key+g.pick("=", " = ", ": ")+g.iniValue())
		}
	}
	return strings.Join(append(lines, "last = 1", ""), g.pick("\n", "\n", "\n\n", "\r\n"))
}

func (g *generator) iniValue() string {
	safe := strings.NewReplacer("`", "", `\`, "/")
	return g.pick("plain", "", "5 ; beside", `" padded "`, "'single'", "one \\\n two", "x"+safe.Replace(g.line()),
		"`"+safe.Replace(g.line())+"`", `"""`+g.line()+"\n"+g.line()+`."""`)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func (g *generator) jsonObject(depth int) string {
	var entries []string
	for range g.IntN(5) + max(0, 2-2*depth) {
		entries = append(entries, quote(g.key(`a"b`, "<a>", "a:b", "a\nb"))+": "+g.jsonValue(depth+1))
	}
	return "{" + strings.Join(entries, g.pick(",", ",\n  ")) + "}"
}

func (g *generator) jsonValue(depth int) string {
	switch n := g.IntN(8); {
	case n == 0 && depth < 4:
		return g.jsonObject(depth)
	case n == 1 && depth < 4:
		items := make([]string, g.IntN(4))
		for i := range items {
			items[i] = g.jsonValue(depth + 1)
		}
		return "[" + strings.Join(items, ",") + "]"
	case n < 5:
		return g.pick("null", "true", "false", "0", "-0", "42", "-1.50", "1e3", "1E-9", "1e21", "9007199254740993",
			"1234567890123456789", "9223372036854775807", "123456789012345678901234567890", `"\ud83d\ude00\/"`, `""`)
	}
	return quote(g.text())
}

func (g *generator) yaml() string {
	var documents []string
	for len(documents) == 0 || g.oneIn(4) {
		g.anchors = nil
		documents = append(documents, g.yamlMapping("")+g.yamlComments(""))
	}
	return g.pick("", "", "---\n", "# title\n\n", "# title\n---\n") + strings.Join(documents, "---\n")
}

func (g *generator) yamlComments(indent string) string {
	var out string
	for g.oneIn(5) {
		out += indent + g.comment("#") + g.pick("\n", "\n", "\n\n")
	}
	return out
}

func (g *generator) yamlMapping(indent string) string {
	var out string
	if len(g.anchors) > 0 && g.oneIn(4) {
		out = indent + "<<: *" + g.pick(g.anchors...) + "\n"
	}
	for range 1 + g.IntN(4) {
		key := g.pick(g.key(), quote(g.key("a: b", "#", "", "a b")))
		out += g.yamlComments(indent) + indent + key + ":" + g.yamlValue(indent+"  ")
	}
	return out + g.yamlComments(indent)
}

func (g *generator) yamlList(indent string) string {
	var out string
	for range 1 + g.IntN(3) {
		out += g.yamlComments(indent) + indent + "-" + g.yamlValue(indent+"  ")
	}
	return out + g.yamlComments(indent)
}

// yamlValue returns what follows a colon or a dash.
func (g *generator) yamlValue(indent string) string {
	end := "\n"
	if g.oneIn(6) {
		end = " " + g.comment("#") + "\n"
	}
	switch n := g.IntN(14); {
	case n == 0 && len(indent) < 8:
		g.serial++
		anchor := fmt.Sprint("anchor", g.serial)
		body := g.yamlMapping(indent)
		g.anchors = append(g.anchors, anchor)
		return " &" + anchor + "\n" + body
	case n < 3 && len(indent) < 8:
		return end + g.yamlMapping(indent)
	case n < 5 && len(indent) < 8:
		return end + g.yamlList(indent)
	case n == 5 && len(g.anchors) > 0:
		return " *" + g.pick(g.anchors...) + end
	case n == 6:
		return " " + g.pick("|", "|-", "|+", ">") + end + indent + "first\n" + indent + "  " + g.line() + "\n"
	case n < 11:
		return " " + g.pick("", "~", "null", "true", "False", "yes", "0", "-7", "0x1F", "0o17", "1_000", "1.50", "1e3", "-0.0",
			"6.02e+23", ".inf", ".nan", "9223372036854775807", "123456789012345678901234567890", "2001-02-03",
			"2001-02-03T04:05:06.70+02:00", "!!binary /wAB", "!!str 5", "plain text", `""`, "[]", "{}", "[1, [a, b]]",
			"{x: 1, y_pub: [z]}") + end
	}
	return " " + quote(g.text()) + end
}
