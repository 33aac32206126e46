package sops

import (
	"strconv"
	"strings"
	"time"
)

type nodeKind int

const (
	scalarNode nodeKind = iota
	commentNode
	mappingNode
	listNode
)

// A node is an entry of a file in any format. Comments are nodes too, among the entries that they describe.
type node struct {
	kind nodeKind
	// key is set in a mapping's children, except for comments.
	key string
	// value is a scalar's value, or a comment's text without its marker.
	value    scalar
	children []*node
	// inline marks a YAML comment that goes at the end of the next entry's line.
	inline bool
	line   int
}

func newComment(text string, line int) *node {
	return &node{kind: commentNode, value: stringScalar(text), line: line}
}

// A nodeCount enforces maxNodes while a file is parsed.
type nodeCount int

func (c *nodeCount) add() error {
	*c++
	if *c > maxNodes {
		return errTooMany
	}
	return nil
}

// A scalarType is the name that an encrypted value gives its type. Null is never encrypted, and has none.
type scalarType string

const (
	typeNull    scalarType = ""
	typeString  scalarType = "str"
	typeBytes   scalarType = "bytes"
	typeInt     scalarType = "int"
	typeFloat   scalarType = "float"
	typeBool    scalarType = "bool"
	typeTime    scalarType = "time"
	typeComment scalarType = "comment"
)

// A scalar is a value, spelled as the MAC covers it.
type scalar struct {
	typ  scalarType
	text string
}

func stringScalar(text string) scalar {
	return scalar{typeString, text}
}

// scalarOf converts what a decoder gives. It reports false for a type that sops does not have.
func scalarOf(decoded any) (scalar, bool) {
	switch v := decoded.(type) {
	case nil:
		return scalar{}, true
	case string:
		return stringScalar(v), true
	case int:
		return scalar{typeInt, strconv.Itoa(v)}, true
	case int64:
		return scalar{typeInt, strconv.FormatInt(v, 10)}, true
	case float64:
		return scalar{typeFloat, strconv.FormatFloat(v, 'f', -1, 64)}, true
	case bool:
		if v {
			return scalar{typeBool, "True"}, true
		}
		return scalar{typeBool, "False"}, true
	case time.Time:
		return scalar{typeTime, v.Format(time.RFC3339Nano)}, true
	}
	return scalar{}, false
}

// native converts the value for an encoder. It reports false if the text is not of the type.
func (s scalar) native() (any, bool) {
	var value any
	var err error
	switch s.typ {
	case typeNull:
	case typeString, typeBytes:
		value = s.text
	case typeInt:
		value, err = strconv.ParseInt(s.text, 10, 64)
	case typeFloat:
		value, err = strconv.ParseFloat(s.text, 64)
	case typeBool:
		value, err = strconv.ParseBool(s.text)
	case typeTime:
		value, err = time.Parse(time.RFC3339, s.text)
	default:
		return nil, false
	}
	return value, err == nil
}

// String spells the value for dotenv and INI. They hold other types than strings only if sops converted
// the file from YAML or JSON.
func (s scalar) String() string {
	value, _ := s.native()
	switch v := value.(type) {
	case bool:
		return strconv.FormatBool(v)
	case time.Time:
		return v.Format(time.RFC3339)
	case float64:
		if text := strconv.FormatFloat(v, 'G', -1, 64); strings.ContainsAny(text, ".E") {
			return text
		}
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return s.text
}
