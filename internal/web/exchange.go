package web

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-logr/logr"

	"github.com/stackop/stackop/internal/web/access"
	"github.com/stackop/stackop/internal/web/view"
)

// exchange is one request and its answer.
type exchange struct {
	w      http.ResponseWriter
	r      *http.Request
	person access.Person
	log    logr.Logger
}

func (s *Server) exchangeOf(w http.ResponseWriter, r *http.Request) exchange {
	person, _ := r.Context().Value(personKey{}).(access.Person)
	return exchange{w, r, person, s.Log}
}

// number is 0 for a parameter that is absent, or is no number.
func (x exchange) number(name string) int {
	n, _ := strconv.Atoi(x.r.FormValue(name))
	return n
}

func (x exchange) flag(name string) bool { return x.r.FormValue(name) != "" }

// render answers a tab that has this very page with 304, which is what makes its polling cheap.
func (x exchange) render(status int, page view.Page) {
	page.Person = x.person
	body, err := view.Render(page)
	if err != nil {
		x.log.Error(err, "a view cannot be drawn", "path", x.r.URL.Path)
		http.Error(x.w, "The page cannot be drawn. Its log has the details.", http.StatusInternalServerError)
		return
	}
	x.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if page.Live {
		tag := fmt.Sprintf(`"%x"`, sha256.Sum256(body))
		x.w.Header().Set("ETag", tag)
		// A proxy that compresses marks the tag as weak.
		if strings.TrimPrefix(x.r.Header.Get("If-None-Match"), "W/") == tag {
			x.w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	x.w.WriteHeader(status)
	_, _ = x.w.Write(body)
}

func (x exchange) problem(status int, title, detail string) {
	x.render(status, view.Page{Title: title, Body: view.Problem{Title: title, Detail: detail}})
}

// ownPath is a path that no browser takes for another site's address, as it would //host or /\host.
var ownPath = regexp.MustCompile(`^/([a-z?][!-\[\]-~]*)?$`)

// redirect goes to the list of stacks in place of anything but a path of the page.
func (x exchange) redirect(to string) {
	if !ownPath.MatchString(to) {
		to = "/"
	}
	x.w.Header().Set("Location", to)
	x.w.WriteHeader(http.StatusSeeOther)
}

func serveAsset(x exchange) {
	asset, found := view.Assets[x.r.PathValue("name")]
	if !found {
		x.problem(http.StatusNotFound, "There is no such file", "")
		return
	}
	// A page names it with a hash of its content.
	x.w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	x.w.Header().Set("Content-Type", asset.ContentType)
	_, _ = x.w.Write(asset.Data)
}
