package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/stackop/stackop/internal/text"
	"github.com/stackop/stackop/internal/web/access"
	"github.com/stackop/stackop/internal/web/view"
)

// personKey holds an access.Person in a request's context.
type personKey struct{}

// admit takes the token or a login, and otherwise passes on only a request that has a session.
func (s *Server) admit(x exchange) {
	person, known := s.Gate.Identify(x.sessionID())
	switch r := x.r; {
	case r.Method == http.MethodPost && r.URL.Path == "/login":
		s.logIn(x)
	case r.Method == http.MethodGet && r.URL.Query().Has("token"):
		s.redeem(x)
	case known:
		s.mux.ServeHTTP(x.w, r.WithContext(context.WithValue(r.Context(), personKey{}, person)))
	case r.Method == http.MethodGet:
		s.askForLogin(x, http.StatusUnauthorized, view.Login{Next: r.URL.RequestURI()})
	default:
		s.askForLogin(x, http.StatusUnauthorized, view.Login{Error: "your session has ended, so nothing was done"})
	}
}

func (s *Server) askForLogin(x exchange, status int, form view.Login) {
	form.TakesPasswords = s.Gate.TakesPasswords()
	x.render(status, view.Page{Title: "Log in", Body: form})
}

// redeem trades the token for a cookie, and takes it out of the address bar.
func (s *Server) redeem(x exchange) {
	query := x.r.URL.Query()
	id, ok := s.Gate.Redeem(query.Get("token"))
	if !ok {
		s.askForLogin(x, http.StatusUnauthorized, view.Login{Error: "that token is not this run's"})
		return
	}
	query.Del("token")
	x.setSession(id, access.SessionLife)
	x.redirect((&url.URL{Path: x.r.URL.Path, RawQuery: query.Encode()}).RequestURI())
}

func (s *Server) logIn(x exchange) {
	form := view.Login{Name: strings.TrimSpace(x.r.PostFormValue("name")), Next: x.r.PostFormValue("next")}
	address := claimedAddress(x.r)
	id, err := s.Gate.LogIn(form.Name, x.r.PostFormValue("password"), address)
	status := http.StatusUnauthorized
	switch {
	case err == nil:
		s.Log.Info("logged in", "user", form.Name, "address", address)
		s.Gate.LogOut(x.sessionID())
		x.setSession(id, access.SessionLife)
		x.redirect(form.Next)
		return
	case errors.Is(err, access.ErrTooMany):
		status = http.StatusTooManyRequests
		x.w.Header().Set("Retry-After", "60")
	case errors.Is(err, access.ErrWrongLogin):
		// The name is left out, as people type their password there.
		s.Log.Info("a login was refused", "address", address)
	default:
		s.Log.Error(err, "nobody can log in")
		status, err = http.StatusServiceUnavailable, errors.New("the users cannot be read; the page's log says why")
	}
	form.Error = err.Error()
	s.askForLogin(x, status, form)
}

func (s *Server) logOut(x exchange) {
	s.Gate.LogOut(x.sessionID())
	x.setSession("", -time.Second)
	x.redirect("/")
}

// claimedAddress is the one that the nearest proxy gives, since all its clients would otherwise share one limit.
func claimedAddress(r *http.Request) string {
	forwarded := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	last := strings.TrimSpace(forwarded[strings.LastIndex(forwarded, ",")+1:])
	if address, err := netip.ParseAddr(last); err == nil {
		return address.WithZone("").String()
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// usesTLS may believe any client, who can only make their own cookie stricter.
func (x exchange) usesTLS() bool {
	return x.r.TLS != nil || x.r.Header.Get("X-Forwarded-Proto") == "https"
}

// cookieName has the port, which a browser does not keep cookies apart by. Each page on a host then has its own.
func (x exchange) cookieName() string {
	port := (&url.URL{Host: x.r.Host}).Port()
	return text.When(x.usesTLS(), "__Host-") + text.Join("-", "stackop", port)
}

func (x exchange) sessionID() string {
	cookie, err := x.r.Cookie(x.cookieName())
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setSession is Lax, so that a link from a chat opens the page. No GET changes the swarm.
func (x exchange) setSession(id string, life time.Duration) {
	http.SetCookie(x.w, &http.Cookie{
		Name: x.cookieName(), Value: id, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: x.usesTLS(), SameSite: http.SameSiteLaxMode,
	})
}
