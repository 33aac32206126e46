package lab

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

var pageAddress = regexp.MustCompile(`http://127\.0\.0\.1:\d+/\?token=\w+|"address":"(127\.0\.0\.1:\d+)"`)

// Page is a running `stackop ui`. URL has the token, if there is one.
type Page struct {
	*Process
	URL string
}

// StartPage runs `stackop ui` on this machine's loopback address, until the test ends.
func (s Shell) StartPage(t testing.TB, flags ...string) Page {
	t.Helper()
	page := Page{Process: s.Background(t, s.lab.Binary(t), append([]string{"ui"}, flags...)...)}
	Eventually(t, "the page says where it is", func() error {
		found := pageAddress.FindStringSubmatch(page.Output())
		if found == nil {
			return fmt.Errorf("it has printed %q", page.Output())
		}
		if page.URL = found[0]; found[1] != "" {
			page.URL = "http://" + found[1] + "/"
		}
		return nil
	})
	return page
}

// Password is a user's in the file that Htpasswd makes.
func Password(user string) string { return "password of " + user }

// Htpasswd returns a file of users, with the prefix that Apache's htpasswd gives a bcrypt hash.
func Htpasswd(t testing.TB, users ...string) string {
	t.Helper()
	var file strings.Builder
	for _, user := range users {
		hash, err := bcrypt.GenerateFromPassword([]byte(Password(user)), bcrypt.MinCost)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&file, "%s:$2y%s\n", user, hash[len("$2a"):])
	}
	return file.String()
}

// Forward returns a port on this machine's loopback address that leads to an address on the nodes' network.
func (l *Lab) Forward(t testing.TB, address string) (port int) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := l.DialContext(t.Context(), "tcp", address)
			if err != nil {
				_ = near.Close()
				continue
			}
			go pipe(far, near)
			go pipe(near, far)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}
