package spec

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A field's canonical form is a line of text that is both hashed and shown to
// people. It is empty for the default, and two lines are equal only if they
// mean the same: whatever could be mistaken for a separator is quoted.

// word is s, quoted if it is empty or holds anything but plain characters.
func word(s string) string {
	if s == "" || strings.ContainsFunc(s, needsQuotes) {
		return strconv.Quote(s)
	}
	return s
}

func needsQuotes(r rune) bool {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return false
	default:
		return !strings.ContainsRune("./:_-@+%", r)
	}
}

// optional is a word whose default is the empty string.
func optional[S ~string](s S) string {
	if s == "" {
		return ""
	}
	return word(string(s))
}

// unless is a word in which the empty string stands for fallback.
func unless[S ~string](s, fallback S) string {
	if strings.EqualFold(string(s), string(fallback)) {
		return ""
	}
	return optional(strings.ToLower(string(s)))
}

func flag(set bool) string {
	if set {
		return "true"
	}
	return ""
}

func number[N ~int | ~int64 | ~uint32 | ~uint64](n N) string {
	switch {
	case n == 0:
		return ""
	case n < 0:
		return strconv.FormatInt(int64(n), 10)
	default:
		return strconv.FormatUint(uint64(n), 10)
	}
}

func octal[N ~uint32](n N) string {
	if n == 0 {
		return ""
	}
	return "0" + strconv.FormatUint(uint64(n), 8)
}

// size is a number of bytes, in the largest unit that divides it.
func size(bytes int64) string {
	unit := ""
	for _, larger := range []string{"K", "M", "G"} {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, larger
	}
	return number(bytes) + unit
}

// cpus is a count of billionths as a decimal, with no rounding.
func cpus(nano int64) string {
	if nano <= 0 {
		return number(nano)
	}
	fraction := strconv.FormatInt(1e9+nano%1e9, 10)[1:]
	return strings.TrimSuffix(strconv.FormatInt(nano/1e9, 10)+"."+strings.TrimRight(fraction, "0"), ".")
}

// duration is d, where nil stands for fallback.
func duration(d *time.Duration, fallback time.Duration) string {
	if d == nil || *d == fallback {
		return ""
	}
	return d.String()
}

// sequence is a list whose order means something.
func sequence(items []string) string {
	return bracket(each(items, word))
}

// set is a list in which neither order nor repetition means anything.
func set[T any](items []T, text func(T) string) string {
	texts := each(items, text)
	slices.Sort(texts)
	return bracket(slices.Compact(texts))
}

// bag is a list in which repetition means something, and order does not.
func bag[T any](items []T, text func(T) string) string {
	texts := each(items, text)
	slices.Sort(texts)
	return bracket(texts)
}

func mapping(m map[string]string) string {
	if len(m) == 0 {
		return ""
	}
	return set(slices.Collect(maps.Keys(m)), func(key string) string { return word(key) + "=" + word(m[key]) })
}

// attributes takes names and texts in turn, and leaves out the empty texts.
func attributes(pairs ...string) string {
	var line strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] == "" {
			continue
		}
		if line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(pairs[i])
		line.WriteByte('=')
		line.WriteString(pairs[i+1])
	}
	return line.String()
}

func bracket(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// each maps a slice, and keeps nil apart from empty.
func each[T, U any](items []T, f func(T) U) []U {
	if items == nil {
		return nil
	}
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}
