package tree

import (
	"bytes"
	"encoding/json"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Text returns a file as UTF-8 with LF line ends and no byte order mark,
// however an editor or a shell saved it.
func Text(file string, data []byte) ([]byte, error) {
	text := Transcode(data)
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == 0 || (r == utf8.RuneError && size == 1) {
			return nil, lineAt(file, text, i).Errorf("this is not UTF-8 or UTF-16 text; save the file as UTF-8")
		}
		i += size
	}
	return text, nil
}

// Transcode is Text without the check that the result is text at all.
func Transcode(data []byte) []byte {
	if order, wide := byteOrder(data); wide {
		if text, err := unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data); err == nil {
			data = text
		}
	}
	data = bytes.TrimLeft(data, "\uFEFF")
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	return data
}

// byteOrder knows UTF-16 by its mark, or else by the zero half of a first ASCII character.
func byteOrder(data []byte) (order unicode.Endianness, wide bool) {
	switch {
	case len(data) < 2:
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return order, false
}

func lineAt(file string, text []byte, offset int) Position {
	return Position{File: file, Line: 1 + bytes.Count(text[:offset], []byte("\n"))}
}

var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\.`)

// jsonAsYAML rewrites the little of JSON that the YAML parser refuses: tabs
// before the first brace, \/ and the surrogate pairs that spell an emoji.
func jsonAsYAML(text []byte) []byte {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) || !json.Valid(text) {
		return text
	}
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	return jsonEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		var char string
		if (len(escape) == 2 && escape[1] != '/') || json.Unmarshal([]byte(`"`+string(escape)+`"`), &char) != nil {
			return escape
		}
		return []byte(char)
	})
}
