package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// A jsonParser reads tokens, because a Go map would lose the order of keys, which the MAC depends on.
type jsonParser struct {
	decoder *json.Decoder
	text    []byte
	count   nodeCount
	// line is the line of offset, which is the end of the last token.
	line, offset int
}

func parseJSON(text []byte) ([]*node, error) {
	p := &jsonParser{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	p.decoder.UseNumber()
	root, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if _, err := p.decoder.Token(); !errors.Is(err, io.EOF) || root.kind != mappingNode {
		return nil, damaged("it is not one JSON object")
	}
	return []*node{root}, nil
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.decoder.Token()
	end := int(p.decoder.InputOffset())
	p.line += bytes.Count(p.text[p.offset:end], []byte("\n"))
	p.offset = end
	if err != nil {
		return nil, p.invalid()
	}
	return token, nil
}

func (p *jsonParser) invalid() error {
	return damaged("it is not valid JSON at line %d", p.line)
}

func (p *jsonParser) value(depth int) (*node, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	if err := p.count.add(); err != nil {
		return nil, err
	}
	token, err := p.token()
	switch {
	case err != nil:
		return nil, err
	case token == json.Delim('{'):
		return p.container(mappingNode, depth)
	case token == json.Delim('['):
		return p.container(listNode, depth)
	}
	value, ok := jsonScalar(token)
	if !ok {
		return nil, p.invalid()
	}
	return &node{value: value, line: p.line}, nil
}

func (p *jsonParser) container(kind nodeKind, depth int) (*node, error) {
	parent := &node{kind: kind, line: p.line}
	for p.decoder.More() {
		var key string
		if kind == mappingNode {
			token, err := p.token()
			if err != nil {
				return nil, err
			}
			key, _ = token.(string) // The decoder allows nothing else here.
		}
		child, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		child.key = key
		parent.children = append(parent.children, child)
	}
	_, err := p.token()
	return parent, err
}

// jsonScalar keeps an integer's digits. Before 3.13.2 sops rounded it to a float, but it also wrote it rounded.
func jsonScalar(token json.Token) (scalar, bool) {
	number, ok := token.(json.Number)
	if !ok {
		return scalarOf(token)
	}
	if integer, err := number.Int64(); err == nil && number != "-0" {
		return scalarOf(integer)
	}
	float, err := number.Float64()
	if err != nil {
		return scalar{}, false
	}
	return scalarOf(float)
}

func printJSON(documents []*node) ([]byte, error) {
	var compact, indented bytes.Buffer
	if err := writeJSON(&compact, documents[0]); err != nil {
		return nil, err
	}
	if compact.Len() > maxOutput {
		return nil, errLongOutput
	}
	if json.Indent(&indented, compact.Bytes(), "", "\t") != nil {
		return nil, damaged("it does not decrypt to JSON")
	}
	return append(indented.Bytes(), '\n'), nil
}

func writeJSON(out *bytes.Buffer, n *node) error {
	if n.kind == scalarNode {
		return writeJSONScalar(out, n.value, n.line)
	}
	brackets := "[]"
	if n.kind == mappingNode {
		brackets = "{}"
	}
	out.WriteByte(brackets[0])
	separator := ""
	for _, child := range n.children {
		if child.kind == commentNode {
			continue
		}
		out.WriteString(separator)
		separator = ","
		if n.kind == mappingNode {
			if err := writeJSONScalar(out, stringScalar(child.key), child.line); err != nil {
				return err
			}
			out.WriteByte(':')
		}
		if err := writeJSON(out, child); err != nil {
			return err
		}
	}
	out.WriteByte(brackets[1])
	return nil
}

func writeJSONScalar(out *bytes.Buffer, s scalar, line int) error {
	value, _ := s.native()
	text, err := json.Marshal(value)
	if err != nil {
		return damaged("JSON cannot hold the value at line %d", line)
	}
	out.Write(text)
	return nil
}

// isEnvelope reports whether a JSON document, without its metadata, is how sops wraps a binary file.
func isEnvelope(document *node) bool {
	entries := document.children
	return len(entries) == 1 && entries[0].key == "data" && entries[0].value.typ == typeString
}

func printBinary(documents []*node) ([]byte, error) {
	data := documents[0].children[0]
	if data.value.typ != typeString {
		return printJSON(documents) // Decryption has shown that it was JSON with the one key "data".
	}
	return []byte(data.value.text), nil
}
