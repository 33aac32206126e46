package sops

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const metadataKey = "sops"

// metadata is what sops adds to a file.
type metadata struct {
	// groups each hold the data key or, if there are several, one share of it.
	groups []keyGroup
	// threshold is the number of groups that must be opened.
	threshold int
	rule      rule
	mac       ciphertext
	// lastModified is the MAC's associated data.
	lastModified     string
	macOnlyEncrypted bool
}

// fields is the metadata under the flat names that dotenv and INI use, such as age__list_0__map_enc.
// The other formats are flattened to match, so that no list is ever sized by an index from the file.
type fields map[string]string

// maxFieldName is longer than any name that we read.
const maxFieldName = 128

// takeMetadata removes the metadata from the documents. Each has a copy, and the first one's counts.
func takeMetadata(documents []*node) (metadata, error) {
	isMetadata := func(n *node) bool { return n.key == metadataKey && n.kind == mappingNode }
	found := fields{}
	for i, document := range documents {
		for _, entry := range document.children {
			if i == 0 && isMetadata(entry) && !found.addChildren("", entry) {
				return metadata{}, damaged("its metadata repeats a field, as after a merge")
			}
		}
		document.children = slices.DeleteFunc(document.children, isMetadata)
	}
	if len(found) == 0 {
		return metadata{}, damaged("it has no sops metadata")
	}
	return found.metadata()
}

// addChildren reports false if a name is repeated.
func (f fields) addChildren(prefix string, parent *node) bool {
	for i, child := range parent.children {
		name := prefix + child.key
		if parent.kind == listNode {
			name = prefix + strconv.Itoa(i)
		}
		if len(name) <= maxFieldName && !f.add(name, child) {
			return false
		}
	}
	return true
}

func (f fields) add(name string, n *node) bool {
	switch n.kind {
	case mappingNode:
		return f.addChildren(name+"__map_", n)
	case listNode:
		return f.addChildren(name+"__list_", n)
	case scalarNode:
		if _, repeated := f[name]; repeated {
			return false
		}
		f[name] = n.value.text
	}
	return true
}

func (f fields) metadata() (metadata, error) {
	var m metadata
	var ok bool
	if m.mac, ok = parseCiphertext(f["mac"]); !ok {
		return m, damaged("its MAC is missing or malformed")
	}
	modified, err := time.Parse(time.RFC3339, strings.TrimSpace(f["lastmodified"]))
	if err != nil {
		return m, damaged("its lastmodified is missing or malformed")
	}
	m.lastModified = modified.Format(time.RFC3339)
	// A malformed flag counts as false. If that is wrong, the MAC does not match.
	m.macOnlyEncrypted, _ = strconv.ParseBool(strings.TrimSpace(f["mac_only_encrypted"]))
	if m.rule, err = f.rule(); err != nil {
		return m, err
	}
	m.groups, m.threshold, err = f.keyGroups()
	return m, err
}
