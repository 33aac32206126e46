package report

import "testing"

func TestRedactor(t *testing.T) {
	r := newRedactor([]string{
		"PASSWORD=hunter2", "LONGER=hunter2-and-more", "PIN=1234", "DB_HOST=postgres", "EMPTY=", "UNSET",
		"KEY=first line\nsecond line", `QUOTED=say "hello"`,
	}, "shop_postgres\napp:1")
	for text, want := range map[string]string{
		"login with hunter2 failed":          "login with (hidden) failed",
		"hunter2-and-more":                   "(hidden)",
		"PIN=1234 on port 1234":              "PIN=(hidden) on port 1234",
		"postgres does not answer":           "postgres does not answer",
		"EMPTY= UNSET":                       "EMPTY= UNSET",
		"  second line":                      "  (hidden)",
		`["echo" "say \"hello\""]`:           `["echo" "(hidden)"]`,
		"https://ci:p@ss@prom.example/a@b":   "https://ci:(hidden)@prom.example/a@b",
		"ssh://git@git.example:22/infra.git": "ssh://git@git.example:22/infra.git",
		"environment.A was set back":         "environment.A was set back",
		"line 4: services.web.environment.A: ord is not set, so it is empty": "line 4: services.web.environment.A: " +
			"the rest could quote a value, and is shown only on the command line",
	} {
		if got := r.hide(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
