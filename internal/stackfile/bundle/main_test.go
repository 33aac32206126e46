package bundle

import (
	"flag"
	"testing"
)

// The property tests are the same at every run, unless -rapid.seed gives another seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
