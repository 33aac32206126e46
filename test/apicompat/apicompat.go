// Package apicompat finds changes to the packages under api/ that would break
// a program that imports them, or a document that an earlier release stored.
// `make check-api` compares the working tree with the last release.
package apicompat

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// lostComparability is what apidiff says of a struct that has gained a slice or a map. That is an addition, so it
// is allowed. If an exported field has changed its type instead, apidiff reports that field as well.
const lostComparability = ": old is comparable, new is not"

// Breaks describes each incompatible change from the released packages to the current ones, sorted.
func Breaks(released, current []*types.Package) []string {
	var breaks []string
	for _, before := range released {
		i := slices.IndexFunc(current, func(p *types.Package) bool { return p.Path() == before.Path() })
		if i < 0 {
			breaks = append(breaks, before.Path()+": removed")
			continue
		}
		for _, message := range slices.Concat(goBreaks(before, current[i]), jsonBreaks(before, current[i])) {
			breaks = append(breaks, before.Path()+"."+message)
		}
	}
	slices.Sort(breaks)
	return breaks
}

// goBreaks covers names, types, fields, methods and the values of constants.
func goBreaks(before, after *types.Package) []string {
	var breaks []string
	for _, change := range apidiff.Changes(before, after).Changes {
		if !change.Compatible && !strings.HasSuffix(change.Message, lostComparability) {
			breaks = append(breaks, change.Message)
		}
	}
	return breaks
}
