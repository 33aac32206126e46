// Package access decides who may use the page: it checks tokens and passwords, and keeps the sessions.
package access

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// SessionLife is counted from the login. A page that is left open keeps asking, so idleness would never end one.
	SessionLife = 12 * time.Hour
	// sessionsEach bounds one person's sessions. The oldest goes first.
	sessionsEach = 20
)

// The reasons for which a login is refused.
var (
	ErrWrongLogin = errors.New("the name or the password is wrong")
	ErrTooMany    = errors.New("too many logins have failed; try again in a minute")
)

// Person is whoever has a session.
type Person struct {
	Name string
	// Operator is set if they may act. The others only look.
	Operator bool
}

// Gate lets in either the holder of one token or the users of a file. It is safe for concurrent use.
type Gate struct {
	clock     clock.PassiveClock
	operators []string
	// token lets in the first operator. It is empty where there are users.
	token string
	users *UsersFile

	mu       sync.Mutex
	sessions map[string]session
	attempts attempts
}

type session struct {
	// hash is the password's at the login, so that a new password ends the session.
	name, hash string
	began      time.Time
}

// ForToken returns a Gate for one person, who may act, and the token that lets them in.
func ForToken(name string, c clock.PassiveClock) (gate *Gate, token string) {
	token = rand.Text()
	return &Gate{clock: c, operators: []string{name}, token: token, sessions: map[string]session{}}, token
}

// ForUsers returns a Gate for a team.
func ForUsers(users *UsersFile, operators []string, c clock.PassiveClock) *Gate {
	return &Gate{clock: c, operators: operators, users: users, sessions: map[string]session{}}
}

// TakesPasswords is false where only the token lets anybody in.
func (g *Gate) TakesPasswords() bool { return g.users != nil }

// Redeem starts a session for the right token.
func (g *Gate) Redeem(token string) (sessionID string, ok bool) {
	if g.token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(g.token)) != 1 {
		return "", false
	}
	return g.start(g.operators[0], ""), true
}

// LogIn starts a session for the right password. address is where the request claims to come from.
func (g *Gate) LogIn(name, password, address string) (sessionID string, err error) {
	if !g.TakesPasswords() {
		return "", ErrWrongLogin
	}
	this := attempt{name, address, g.clock.Now()}
	g.mu.Lock()
	allowed := g.attempts.begin(this)
	g.mu.Unlock()
	if !allowed {
		return "", ErrTooMany
	}
	users, err := g.users.Read()
	if err != nil {
		return "", err
	}
	if !users.verify(name, password) {
		return "", ErrWrongLogin
	}
	g.mu.Lock()
	g.attempts.succeeded(this)
	g.mu.Unlock()
	return g.start(name, users[name]), nil
}

func (g *Gate) start(name, hash string) (sessionID string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.sessions, func(_ string, s session) bool { return g.hasExpired(s) })
	own := slices.DeleteFunc(slices.Collect(maps.Keys(g.sessions)), func(id string) bool {
		return g.sessions[id].name != name
	})
	if len(own) >= sessionsEach {
		delete(g.sessions, slices.MinFunc(own, func(a, b string) int {
			return g.sessions[a].began.Compare(g.sessions[b].began)
		}))
	}
	sessionID = rand.Text()
	// A monotonic reading would stand still while a laptop sleeps.
	g.sessions[sessionID] = session{name, hash, g.clock.Now().Round(0)}
	return sessionID
}

func (g *Gate) hasExpired(s session) bool { return g.clock.Since(s.began) >= SessionLife }

// Identify finds whose a session is. While the users cannot be read, it is nobody's.
func (g *Gate) Identify(sessionID string) (Person, bool) {
	g.mu.Lock()
	s, found := g.sessions[sessionID]
	g.mu.Unlock()
	if !found || g.hasExpired(s) {
		return Person{}, false
	}
	if g.TakesPasswords() {
		users, err := g.users.Read()
		if err != nil {
			return Person{}, false
		}
		if users[s.name] != s.hash {
			g.LogOut(sessionID)
			return Person{}, false
		}
	}
	return Person{Name: s.name, Operator: slices.Contains(g.operators, s.name)}, true
}

// LogOut ends a session.
func (g *Gate) LogOut(sessionID string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sessions, sessionID)
}
