package access

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// bcryptHash is a whole hash. The library would also take one that is cut short, which no password then matches.
var bcryptHash = regexp.MustCompile(`^\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}$`)

// Users are password hashes, by name.
type Users map[string]string

// ParseUsers reads an htpasswd file. An error never quotes it, since a faulty line may be a password.
func ParseUsers(data []byte) (Users, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	users := Users{}
	for i, line := range strings.Split(string(data), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if fault := users.add(line); fault != "" {
			return nil, fmt.Errorf("line %d: %s", i+1, fault)
		}
	}
	return users, nil
}

func (u Users) add(line string) (fault string) {
	name, rest, found := strings.Cut(line, ":")
	hash, _, _ := strings.Cut(rest, ":") // nginx allows a comment there.
	name, hash = strings.TrimSpace(name), strings.TrimSpace(hash)
	_, badCost := bcrypt.Cost([]byte(hash))
	switch {
	case !found || name == "":
		return "is not NAME:HASH; make it with `htpasswd -nB NAME`"
	case text.Within(name, store.MaxAuthor) != name:
		return fmt.Sprintf("the name is not plain UTF-8 text of up to %d bytes", store.MaxAuthor)
	case strings.HasPrefix(hash, "$$"):
		return "each $ of the hash is doubled, as for a Compose file; write them singly"
	case !bcryptHash.MatchString(hash) || badCost != nil:
		return "the password is not a whole bcrypt hash; make the line with `htpasswd -nB NAME`"
	case u[name] != "":
		return "an earlier line has the same name; keep one"
	}
	u[name] = hash
	return ""
}

// verify takes as long for a name that is not there, so that the time tells nothing.
func (u Users) verify(name, password string) bool {
	hash, known := u[name]
	if !known && len(u) > 0 {
		hash = slices.Max(slices.Collect(maps.Values(u)))
	}
	return bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil && known
}

// UsersFile is read at every request, so that whoever is taken out of it is out at once.
type UsersFile struct {
	Path string

	mu    sync.Mutex
	data  []byte
	users Users
}

// Read parses the file only if it has changed.
func (f *UsersFile) Read() (Users, error) {
	data, err := os.ReadFile(f.Path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the users: %w", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.users == nil || !bytes.Equal(data, f.data) {
		users, err := ParseUsers(data)
		if err != nil {
			return nil, fmt.Errorf("the users in %s: %w", f.Path, err)
		}
		f.data, f.users = data, users
	}
	return f.users, nil
}
