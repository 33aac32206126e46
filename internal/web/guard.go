package web

import (
	"net/http"

	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/web/view"
)

const maxForm = 16 << 10

var (
	crossOrigin = http.NewCrossOriginProtection()

	// The login form has the stylesheet inline, since no file is served before a login.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self' '" + view.StyleHash + "'; " +
		"img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'"
)

// ServeHTTP lets a request reach a route only under an allowed name, from the page itself, and with a session.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setSecurityHeaders(w.Header())
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	panicked := parallel.Recover(func() {
		switch {
		case !s.Hosts.Allows(r.Host):
			http.Error(w, "The page does not answer under this host name. Allow it with `stackop install "+
				"--ui-hostname NAME`, or `stackop ui --hostname NAME`.", http.StatusMisdirectedRequest)
		case isFromElsewhere(r):
			http.Error(w, "The page takes no request from another site.", http.StatusForbidden)
		default:
			s.admit(exchange{w: w, r: r, log: s.Log})
		}
	})
	if panicked != nil {
		s.Log.Error(panicked, "a request has failed", "path", r.URL.Path)
		http.Error(w, "The page has met a fault of its own. Its log has the details.", http.StatusInternalServerError)
	}
}

func setSecurityHeaders(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// Under no-referrer a browser would also leave the Origin out of the page's own forms.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

// isFromElsewhere makes one exception, for a person who follows a link, as from a chat or a ticket.
func isFromElsewhere(r *http.Request) bool {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	// The library passes every request that only reads.
	asWrite := *r
	asWrite.Method = http.MethodPost
	return crossOrigin.Check(&asWrite) != nil
}
