package v1alpha1

import "strings"

// The first and last lines of a sealed value.
const (
	sealedHeader = "-----BEGIN AGE ENCRYPTED FILE-----"
	sealedFooter = "-----END AGE ENCRYPTED FILE-----"
)

// IsSealed reports whether text has the form that `stackop seal` and `age --armor` print.
func IsSealed(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, sealedHeader) && strings.HasSuffix(text, sealedFooter)
}
