package store

import (
	"testing"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// The literal texts are what format 1 stored, and must stay readable.

func TestFailedService(t *testing.T) {
	for failure, want := range map[string]string{
		"web: canary task failed on n1: non-zero exit (1)": "web",
		ServiceFailure("db_1", "a: b"):                     "db_1",
		"aborted":                                          "",
		"its Record could not be stored: too large":        "",
		"api, web: not deployed by stackop":                "",
	} {
		if got := FailedService(failure); got != want {
			t.Errorf("FailedService(%q) = %q, want %q", failure, got, want)
		}
	}
}

func TestIsLeftBehind(t *testing.T) {
	notes := []string{"network shop_default is left: it is in use", LeftBehindNote("secret", "shop_key", "in use")}
	for _, c := range []struct {
		kind, name string
		want       bool
	}{
		{"network", "shop_default", true},
		{"secret", "shop_key", true},
		{"config", "shop_key", false},
		{"network", "shop", false},
	} {
		if got := IsLeftBehind(notes, c.kind, c.name); got != c.want {
			t.Errorf("IsLeftBehind(%s %s) = %t", c.kind, c.name, got)
		}
	}
}

func TestSummary(t *testing.T) {
	for stored, parts := range map[string][2]string{
		"Ready 2/2": {"Ready 2/2", ""},
		"Canary, stable 2/2: check http :80/ failed: 500": {"Canary, stable 2/2", "check http :80/ failed: 500"},
	} {
		state, detail := SplitSummary(stored)
		if state != parts[0] || detail != parts[1] || Summary(state, detail) != stored {
			t.Errorf("%q reads as %q and %q", stored, state, detail)
		}
	}
}

func TestSummarySays(t *testing.T) {
	for _, c := range []struct {
		summary, detail string
		want            bool
	}{
		{"Canary, stable 2/2: soaking for 30s; drifted: env", "soaking for 30s", true},
		{"Waiting 2/2", "waiting", true},
		{"Rolling 1/2: it has a volume", "1/2 tasks up", true},
		{"Rolling 1/2: it has a volume", "2/2 tasks up", false},
		{"Creating 0/1", "no suitable node", false},
	} {
		if got := SummarySays(c.summary, c.detail); got != c.want {
			t.Errorf("SummarySays(%q, %q) = %t", c.summary, c.detail, got)
		}
	}
}

func TestWarningWithoutPosition(t *testing.T) {
	const rest = "services.web.ports: is lost to line 9: list it again"
	written := tree.Error{
		Position: tree.Position{File: "compose.yml", Line: 4},
		Field:    "services.web.ports", Cause: "is lost to line 9: list it again",
	}
	for warning, want := range map[string]string{
		written.Error():       rest,
		"line 12: " + rest:    rest,
		"web: deadline 5: no": "web: deadline 5: no",
	} {
		if got := WarningWithoutPosition(warning); got != want {
			t.Errorf("WarningWithoutPosition(%q) = %q, want %q", warning, got, want)
		}
	}
}

func TestPreviewAddressesAreReadBack(t *testing.T) {
	for way, want := range map[string][3]string{
		PreviewByHost("next.example"):      {"next.example", "", ""},
		PreviewByPort("port 81/tcp", ""):   {"", "81", ""},
		PreviewByPort("port 81/tcp", "n2"): {"", "81", "n2"},
		PreviewByPort("port 81/udp", ""):   {},
		PreviewByHost("a.example/@b"):      {},
		"header X-Canary: 1":               {},
	} {
		if host, port, node := PreviewAddress(way); [3]string{host, port, node} != want {
			t.Errorf("%q gives %q, %q and %q", way, host, port, node)
		}
	}
}
