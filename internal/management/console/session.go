package console

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/core/auth"
)

const (
	sessionLife = 12 * time.Hour
	maxSessions = 4096
	// maxSessionsEach keeps one user from pushing the others out.
	maxSessionsEach = 32
)

// signedIn is one session. It lasts while its user keeps the same password, or has a token that holds.
type signedIn struct {
	user     *auth.User
	password auth.Hash
	renewal  *renewal
	loopback bool // then it is good only from there, as guest's password is
	expires  time.Time
	asGuest  bool                    // with guest's published password, which a page may therefore show
	notice   atomic.Pointer[outcome] // for the next page to show
	ended    atomic.Pointer[string]  // why, or nil; it is kept only to say so
}

// A sessionKey is a token's hash, so that the time of a look-up tells nothing of tokens.
type sessionKey [sha256.Size]byte

type sessions struct {
	mu   sync.Mutex
	open map[sessionKey]*signedIn
}

// start returns the token of a new session. Where there is no room, the oldest ends.
func (all *sessions) start(added *signedIn) string {
	now, token := time.Now(), rand.Text()
	added.password, added.expires = added.user.Hash(), now.Add(sessionLife)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open == nil {
		all.open = map[sessionKey]*signedIn{}
	}
	maps.DeleteFunc(all.open, func(_ sessionKey, s *signedIn) bool { return now.After(s.expires) })
	all.makeRoom(maxSessionsEach, func(s *signedIn) bool { return s.user.Name == added.user.Name })
	all.makeRoom(maxSessions, func(*signedIn) bool { return true })
	all.open[sha256.Sum256([]byte(token))] = added
	return token
}

func (all *sessions) makeRoom(limit int, among func(*signedIn) bool) {
	var oldest sessionKey
	count := 0
	for key, s := range all.open {
		if among(s) {
			count++
			if count == 1 || s.expires.Before(all.open[oldest].expires) {
				oldest = key
			}
		}
	}
	if count >= limit {
		delete(all.open, oldest)
	}
}

// find returns a session that has not expired, or nil.
func (all *sessions) find(token string) *signedIn {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s := all.open[sha256.Sum256([]byte(token))]; s != nil && time.Now().Before(s.expires) {
		return s
	}
	return nil
}

func (all *sessions) end(token string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, sha256.Sum256([]byte(token)))
}
