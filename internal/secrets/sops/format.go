package sops

import (
	"bytes"
	"path"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A format is one of the ways in which sops lays out a file.
type format struct {
	name string
	// parse returns one or more mappings. The metadata is the first one's entry metadataKey.
	parse func(text []byte) ([]*node, error)
	print func(documents []*node) ([]byte, error)
	// These recognise a file that may not parse: by its first entry, by the start of its metadata, and by
	// an encrypted value.
	firstEntry, metadataStart, encryptedEntry *regexp.Regexp
}

const encryptedValue = `ENC\[AES256_GCM,data:[A-Za-z0-9+/]`

var (
	jsonFormat = &format{
		name: "JSON", parse: parseJSON, print: printJSON,
		firstEntry:     regexp.MustCompile(`^\{\s*("|<<<<<<<)`),
		metadataStart:  regexp.MustCompile(`[{,\s]"sops"\s*:\s*\{`),
		encryptedEntry: regexp.MustCompile(`[:,\[]\s*"` + encryptedValue),
	}
	yamlFormat = &format{
		name: "YAML", parse: parseYAML, print: printYAML,
		firstEntry:     regexp.MustCompile(`^(\? |.*:(\s|$))`),
		metadataStart:  regexp.MustCompile(`(?m)^["']?sops["']?:`),
		encryptedEntry: regexp.MustCompile(`(?m)^ *([^#\s].*:|-) ` + encryptedValue),
	}
	dotenvFormat = &format{
		name: "dotenv", parse: parseDotenv, print: printDotenv,
		firstEntry:     regexp.MustCompile(`^.*=`),
		metadataStart:  regexp.MustCompile(`(?m)^sops_\w+=`),
		encryptedEntry: regexp.MustCompile(`(?m)^[^#\s][^=\n]*=` + encryptedValue),
	}
	iniFormat = &format{
		name: "INI", parse: parseINI, print: printINI,
		firstEntry:     regexp.MustCompile(`^(\[|.*=)`),
		metadataStart:  regexp.MustCompile(`(?m)^\[sops\]`),
		encryptedEntry: regexp.MustCompile(`(?m)^[^#;\s][^=\n]* = ` + encryptedValue),
	}
	// A binary file is JSON until it is parsed and found to be an envelope.
	binaryFormat = &format{name: "binary", print: printBinary}
)

// formatOfName returns nil for the names that sops takes for binary.
func formatOfName(name string) *format {
	switch path.Ext(name) {
	case ".yaml", ".yml":
		return yamlFormat
	case ".json":
		return jsonFormat
	case ".env":
		return dotenvFormat
	case ".ini":
		return iniFormat
	}
	return nil
}

var (
	metadataField = regexp.MustCompile(`mac\W+ENC\[AES256_GCM,|lastmodified\W+\d{4}-`)
	// preamble is what may come before the first entry: blank lines, comments, and YAML's or git's markers.
	preamble    = regexp.MustCompile(`^(\s|([#;]|---|<<<<<<<).*\n)*`)
	blockScalar = regexp.MustCompile(`(?m)[:-] [|>][-+\d]*$`)
)

// detect returns the format of a SOPS file, or nil for any other file.
func detect(name string, text []byte) *format {
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	if suspect := has("ENC[AES256_GCM,") || (has("lastmodified") && has(metadataKey)); !suspect {
		return nil // Most files never reach the patterns, which are slower.
	}
	formats := plausibleFormats(name, text)
	for _, f := range formats {
		if at := f.metadataStart.FindIndex(text); at != nil && metadataField.Match(text[at[0]:]) {
			return f
		}
	}
	// A file that was cut short has lost its metadata. What follows the start of a YAML block scalar may
	// only be quoted text.
	if at := blockScalar.FindIndex(text); at != nil {
		text = text[:at[0]]
	}
	for _, f := range formats {
		if f.encryptedEntry.Match(text) {
			return f
		}
	}
	return nil
}

// plausibleFormats leaves out the formats of which the file, such as a manual or a script, only has an example.
func plausibleFormats(name string, text []byte) []*format {
	body := text[len(preamble.Find(text)):]
	if jsonFormat.firstEntry.Match(body) {
		return []*format{jsonFormat}
	}
	var formats []*format
	if named := formatOfName(name); named != nil {
		formats = append(formats, named)
	}
	if bytes.Contains(text, []byte("\n```")) {
		return formats
	}
	for _, f := range []*format{yamlFormat, dotenvFormat, iniFormat} {
		if f.firstEntry.Match(body) {
			formats = append(formats, f)
		}
	}
	return formats
}

const bom = "\uFEFF"

var metadataLineEnd = regexp.MustCompile(`^[^\r\n]*(\r+\n?)`)

// asText undoes what git, an editor or a shell may have done to the file's encoding and line ends.
// Only the metadata tells whether line ends were converted, since an unencrypted value may end in a CR
// that the MAC covers.
func asText(data []byte) []byte {
	text := withoutBOM(data)
	if at := bytes.LastIndex(text, []byte("lastmodified")); at >= 0 {
		if match := metadataLineEnd.FindSubmatch(text[at:]); match != nil {
			return bytes.ReplaceAll(text, match[1], []byte("\n"))
		}
	}
	return text
}

// withoutBOM returns UTF-8, for data that may start with the byte order mark of UTF-8 or UTF-16.
func withoutBOM(data []byte) []byte {
	if len(data) == 0 || data[0] < bom[0] {
		return data // No mark starts with such a byte, so most files are not copied.
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return data
	}
	return text
}
