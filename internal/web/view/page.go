// Package view draws the page. Each kind of Body has a template of its own, which is drawn inside the layout.
// No text from the swarm is ever marked as HTML, so the templates escape all of it.
package view

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"sync"
	"time"

	"github.com/stackop/stackop/internal/web/access"
)

//go:embed templates assets
var files embed.FS

// Section is an entry of the navigation.
type Section string

// The sections.
const (
	InStacks      Section = "stacks"
	InSources     Section = "sources"
	InControllers Section = "controllers"
)

// Page is a Body with what goes around it.
type Page struct {
	Title   string
	Section Section
	// Person is zero before a login.
	Person access.Person
	// Live has the script keep the page up to date.
	Live bool
	// Stale is set if no controller runs, and Outage while the swarm cannot be read.
	Stale  string
	Outage *Outage
	Body   Body
}

// Outage is a read that has failed. At is when what is shown was read, and is zero if nothing is.
type Outage struct {
	Reason string
	At     time.Time
}

// NoteOutage keeps the first error that is not nil.
func (p *Page) NoteOutage(err error, readAt time.Time) {
	if err != nil && p.Outage == nil {
		p.Outage = &Outage{err.Error(), readAt}
	}
}

// Body is what one view shows.
type Body interface{ template() string }

// Login asks for a password, or says where the token is.
type Login struct {
	TakesPasswords    bool
	Name, Next, Error string
}

// Problem says why there is nothing to show.
type Problem struct{ Title, Detail string }

// Loading stands for a view whose first read has not ended.
type Loading struct{}

func (Login) template() string   { return "login" }
func (Problem) template() string { return "problem" }
func (Loading) template() string { return "loading" }

// templates are parsed on first use, so that no other command pays for it.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))
})

// Render returns a whole HTML document.
func Render(page Page) ([]byte, error) {
	var out bytes.Buffer
	err := errors.Join(
		templates().ExecuteTemplate(&out, "top", page),
		templates().ExecuteTemplate(&out, page.Body.template(), page.Body),
		templates().ExecuteTemplate(&out, "bottom", page),
	)
	return out.Bytes(), err
}
