// Package sops reads SOPS files that are encrypted for age recipients: YAML, JSON, dotenv, INI and binary.
//
// A file is parsed to a tree of nodes, its values are decrypted in place, its MAC is checked, and the tree
// is printed as sops prints it. The input is not trusted, so each step has a limit. An error gives a line
// number at most: it quotes no content and no key, and the caller adds the file's name.
package sops

import (
	"bytes"
	"errors"
	"strings"

	"filippo.io/age"
)

// Variable is an entry of a dotenv file.
type Variable struct {
	Name, Value string
	// Line is the entry's line in the encrypted file.
	Line int
	// Encrypted is false for an entry that the file's rule leaves readable.
	Encrypted bool
}

// IsEncrypted reports whether data is a SOPS file in any format, even a damaged or unsupported one.
func IsEncrypted(name string, data []byte) bool {
	return detect(name, asText(data)) != nil
}

// Decrypt returns what `sops decrypt` prints, after checking the MAC. Where the name's extension and the
// content disagree about the format, the content decides. With no keys it still reports a damaged file,
// and gives ErrNoKey only for one that seems whole.
func Decrypt(name string, data []byte, keys []age.Identity) ([]byte, error) {
	f, err := load(name, data)
	if err != nil {
		return nil, err
	}
	if err := f.decrypt(keys); err != nil {
		return nil, err
	}
	return f.format.print(f.documents)
}

// VariableNames lists the entries of a dotenv file with no key. It checks what it can, and leaves each encrypted
// value empty. The CRLF line ends or byte order mark that the file had before it was encrypted are left out.
func VariableNames(name string, data []byte) ([]Variable, error) {
	f, err := loadDotenv(name, data)
	if err != nil {
		return nil, err
	}
	if _, err := f.metadata.dataKey(nil); err != nil && !errors.Is(err, ErrNoKey) {
		return nil, err
	}
	variables := f.variables()
	for i := range variables {
		if variables[i].Encrypted {
			variables[i].Value = ""
		}
	}
	return variables, nil
}

// A file is a parsed SOPS file.
type file struct {
	format *format
	// documents are mappings, without the metadata. Only YAML can have more than one.
	documents []*node
	metadata  metadata
	// leaves are the values and comments of the documents, in the order that the MAC covers them.
	leaves []leaf
	hasBOM bool
}

// load does all that needs no key.
func load(name string, data []byte) (*file, error) {
	if len(data) > maxInput {
		return nil, errTooLarge
	}
	text := asText(data)
	f := &file{format: detect(name, text), hasBOM: bytes.HasPrefix(data, []byte(bom))}
	if f.format == nil {
		return nil, errors.New("this is not a SOPS file: encrypt it with `sops encrypt`")
	}
	var err error
	if f.documents, err = f.format.parse(text); err != nil {
		return nil, err
	}
	if f.metadata, err = takeMetadata(f.documents); err != nil {
		return nil, err
	}
	if f.format == jsonFormat && formatOfName(name) != jsonFormat && isEnvelope(f.documents[0]) {
		f.format = binaryFormat
	}
	if f.leaves, err = findLeaves(f.documents, f.metadata.rule); err != nil {
		return nil, err
	}
	return f, nil
}

func loadDotenv(name string, data []byte) (*file, error) {
	f, err := load(name, data)
	if err == nil && f.format != dotenvFormat {
		return nil, errors.New("sops encrypted this as " + f.format.name + ", but variables need dotenv: " +
			"encrypt NAME=value lines with `sops encrypt --input-type dotenv --output-type dotenv`")
	}
	return f, err
}

func (f *file) variables() []Variable {
	var variables []Variable
	for _, l := range f.leaves {
		if l.kind == scalarNode {
			variables = append(variables, Variable{
				Name:      strings.TrimPrefix(l.key, bom),
				Value:     strings.TrimSuffix(l.value.String(), "\r"),
				Line:      l.line,
				Encrypted: l.encrypted,
			})
		}
	}
	return variables
}
