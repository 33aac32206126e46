package sops

import (
	"bytes"
	"strings"
)

// parseDotenv reads sops' own dialect, which has no quoting, and no escape but \n.
func parseDotenv(text []byte) ([]*node, error) {
	root := &node{kind: mappingNode}
	metadata := &node{kind: mappingNode, key: metadataKey}
	var count nodeCount
	number := 0
	for line := range strings.SplitSeq(string(text), "\n") {
		number++
		if strings.TrimSpace(line) == "" {
			continue
		}
		if err := count.add(); err != nil {
			return nil, err
		}
		if comment, ok := strings.CutPrefix(line, "#"); ok {
			root.children = append(root.children, newComment(comment, number))
			continue
		}
		name, value, ok := strings.Cut(line, "=")
		if !ok {
			return nil, damaged("line %d is not NAME=value", number)
		}
		parent := root
		if field, ok := strings.CutPrefix(name, "sops_"); ok {
			parent, name = metadata, field
		}
		value = strings.ReplaceAll(value, `\n`, "\n")
		parent.children = append(parent.children, &node{key: name, value: stringScalar(value), line: number})
	}
	if len(metadata.children) > 0 {
		root.children = append(root.children, metadata)
	}
	return []*node{root}, nil
}

func printDotenv(documents []*node) ([]byte, error) {
	out := bytes.NewBuffer([]byte{})
	for _, entry := range documents[0].children {
		if entry.kind == commentNode {
			out.WriteString("#" + entry.value.text + "\n")
		} else {
			out.WriteString(entry.key + "=" + strings.ReplaceAll(entry.value.String(), "\n", `\n`) + "\n")
		}
	}
	return out.Bytes(), nil
}
