// Package cli tests the stackop binary on a real swarm, as people and pipelines run it.
package cli

import (
	"encoding/json"
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stackop/stackop/test/lab"
)

// together is how many tests run at once. They mostly wait, so it does not follow the processors.
const together = "12"

var shared = lab.Shared{
	Options: lab.Options{Managers: 1, Workers: 1},
	Setup: func(t testing.TB, l *lab.Lab) {
		l.PushProbe(t, "1", "2", "3")
		beforeInstall = lookBeforeInstall(t, l)
		l.Install(t, 1)
	},
}

func TestMain(m *testing.M) {
	// Set before the flags are parsed, so that -parallel still overrules it.
	if err := flag.Set("test.parallel", together); err != nil {
		panic(err)
	}
	defer shared.Close()
	m.Run()
}

// web is one service that settles quickly.
const web = `
	services:
	  web:
	    image: ${PROBE}:${TAG:-1}
	    environment: {MODE: "${MODE:-serve}"}
	    deploy:
	      update_config: {monitor: 1s}
	x-stackop:
	  rollout: {soak: ${SOAK:-1s}, promote: ${PROMOTE:-Auto}, retries: 0}
	`

func newStack(t *testing.T) *lab.Stack {
	t.Helper()
	t.Parallel()
	return shared.Get(t).NewStack(t)
}

// as returns the arguments of an apply for another command that reads files, with flags.
func as(command string, applyArgs []string, flags ...string) []string {
	args := slices.Concat([]string{command}, applyArgs[1:], flags)
	if i := slices.Index(args, "--timeout"); command == "plan" || command == "render" {
		return slices.Delete(args, i, i+2)
	}
	return args
}

// decode fails the test unless standard output is one JSON document.
func decode[T any](t *testing.T, result lab.Result) (document T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &document); err != nil {
		t.Fatalf("%v in\n%s", err, result)
	}
	return document
}

func lacks(t *testing.T, result lab.Result, words ...string) {
	t.Helper()
	for _, word := range words {
		if strings.Contains(result.Output(), word) {
			t.Errorf("%q is in\n%s", word, result)
		}
	}
}
