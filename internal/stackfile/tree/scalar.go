package tree

import (
	"math"
	"strconv"
	"strings"
)

// AsInt reads a whole number, also from text, which is all that a variable can give.
func (n *Node) AsInt() (int, bool) {
	switch value := n.Value().(type) {
	case int:
		return value, true
	case float64:
		return int(value), value == math.Trunc(value) && math.Abs(value) < 1<<53
	case string:
		number, err := strconv.Atoi(value)
		return number, err == nil
	}
	return 0, false
}

// AsFloat reads a finite number, also from text.
func (n *Node) AsFloat() (float64, bool) {
	if whole, ok := n.AsInt(); ok {
		return float64(whole), true
	}
	number, err := strconv.ParseFloat(n.String(), 64)
	return number, err == nil && !math.IsInf(number, 0) && !math.IsNaN(number)
}

// AsBool reads true or false, in any of YAML 1.1's spellings.
func (n *Node) AsBool() (value, ok bool) {
	switch strings.ToLower(n.String()) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}

// IsTrue reports whether n is present and true.
func (n *Node) IsTrue() bool {
	value, _ := n.AsBool()
	return value
}
