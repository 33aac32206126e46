package sops

import (
	"regexp"
	"regexp/syntax"
	"strings"
)

// A rule says which entries are encrypted. It marks an entry, and all below it, by its key or by a comment
// above it.
type rule struct {
	// encryptsMarked is false if the marked entries are the readable ones.
	encryptsMarked bool
	byComment      bool
	matches        func(text string) bool
	// cost is the most steps that matches takes for each byte.
	cost int
}

const maxPattern = 1024

func (f fields) rule() (rule, error) {
	var rules []rule
	for _, name := range []string{
		"unencrypted_suffix", "unencrypted_regex", "unencrypted_comment_regex",
		"encrypted_suffix", "encrypted_regex", "encrypted_comment_regex",
	} {
		if len(f[name]) > maxPattern {
			return rule{}, errTooComplex
		}
		if f[name] != "" {
			rules = append(rules, newRule(name, f[name]))
		}
	}
	switch len(rules) {
	case 0:
		return newRule("unencrypted_suffix", "_unencrypted"), nil
	case 1:
		return rules[0], nil
	}
	return rule{}, damaged("it has more than one rule for what is encrypted")
}

func newRule(name, pattern string) rule {
	r := rule{encryptsMarked: strings.HasPrefix(name, "encrypted"), byComment: strings.Contains(name, "comment")}
	if strings.HasSuffix(name, "suffix") {
		r.matches = func(key string) bool { return strings.HasSuffix(key, pattern) }
	} else if expression, err := regexp.Compile(pattern); err == nil {
		r.matches, r.cost = expression.MatchString, programSize(pattern)
	} else {
		// For sops too, a pattern that does not compile matches nothing.
		r.matches = func(string) bool { return false }
	}
	return r
}

// programSize returns the number of instructions of a valid pattern. A short one, such as a{1000}, can have many.
func programSize(pattern string) int {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0
	}
	return len(program.Inst)
}
