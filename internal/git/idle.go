package git

import (
	"crypto/sha256"
	"sync"
	"time"
)

// These are how long a session may be used again after it was opened. Over HTTP that makes a poll one request on an
// open connection. Over SSH it lets a Resolve, its Fetch and their Loads share one login and one server process.
const (
	httpSessionLife = 10 * time.Minute
	sshSessionLife  = 5 * time.Second
)

type sessionKey [sha256.Size]byte

// idle is shared by all Clients, as http.DefaultTransport is, so that a Client needs neither a constructor nor a Close.
var idle = idleSessions{sessions: map[sessionKey]idleSession{}}

// idleSessions keeps at most one session for each Remote, until it expires.
type idleSessions struct {
	mu       sync.Mutex
	sessions map[sessionKey]idleSession
}

type idleSession struct {
	*session
	// expiry closes the session. Whoever stops it in time owns the session.
	expiry *time.Timer
}

// take returns nil if there is no session.
func (i *idleSessions) take(key sessionKey) *session {
	i.mu.Lock()
	defer i.mu.Unlock()
	kept, ok := i.sessions[key]
	if !ok || !kept.expiry.Stop() {
		return nil
	}
	delete(i.sessions, key)
	return kept.session
}

func (i *idleSessions) put(key sessionKey, s *session) {
	s.forgetRefs()
	i.mu.Lock()
	defer i.mu.Unlock()
	if other, ok := i.sessions[key]; ok && other.expiry.Stop() {
		go other.close()
	}
	i.sessions[key] = idleSession{s, time.AfterFunc(time.Until(s.expires), func() {
		i.mu.Lock()
		if i.sessions[key].session == s {
			delete(i.sessions, key)
		}
		i.mu.Unlock()
		s.close()
	})}
}
