package browser

import _ "embed"

//go:embed audit.js
var auditScript string

// Audit fails the test if the view cannot be used in both themes, on a desktop and on a small phone. See audit.js.
func (tab *Tab) Audit() {
	tab.t.Helper()
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{320, "dark"}, {1280, "light"}} {
		tab.Resize(screen.width, 800)
		tab.Prefer(screen.scheme)
		for _, fault := range Eval[[]string](tab, auditScript) {
			tab.t.Errorf("%s, %d wide and %s: %s", tab.Path(), screen.width, screen.scheme, fault)
		}
	}
}
