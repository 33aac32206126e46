package git

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

var goodURLs = map[string]endpoint{
	"https://Git.Example/ops/Infra.git":   {Address{"https", "", "git.example", "", "ops/Infra.git"}, "/ops/Infra.git"},
	"http://[::1]:3000/a%20b/":            {Address{"http", "", "::1", "3000", "a%20b/"}, "/a b/"},
	"ssh://git@git.example:2222/ops/x":    {Address{"ssh", "git", "git.example", "2222", "ops/x"}, "/ops/x"},
	"ssh://git.example/~ops/x":            {Address{"ssh", "", "git.example", "", "~ops/x"}, "~ops/x"},
	"git@git.example:ops/infra.git":       {Address{"ssh", "git", "git.example", "", "ops/infra.git"}, "ops/infra.git"},
	"deploy@[2001:db8::1]:/srv/infra.git": {Address{"ssh", "deploy", "2001:db8::1", "", "srv/infra.git"}, "/srv/infra.git"},
}

var badURLs = map[string]error{
	"": errURLForm, "/srv/x.git": errURLForm, "../x": errURLForm, "file:///srv/x": errURLForm,
	"git://git.example/x": errURLForm, "ext::sh -c x": errURLForm, "git.example:3000/x": errURLForm,
	"https://git.example/x\n": errURLForm, "git@-oProxyCommand=x:y": errURLForm, "https:///x": errURLForm,
	"https://ops:sec/ret@git.example/x": errURLForm,
	"https://ops:secret@git.example/x":  errURLUser, "https://secret@git.example/x": errURLUser,
	"ssh://ops:secret@git.example/x": errURLUser, "ops:secret@git.example:x": errURLUser,
	"https://git.example/x?token=secret": errURLQuery, "https://git.example/x#main": errURLQuery,
	"https://git.example:0/x": errURLPort, "ssh://git.example:65536/x": errURLPort,
	"https://git.example/": errURLPath, "git@git.example:": errURLPath, "git@git.example:--help": errURLPath,
	"ssh://git.example/a%0Ab": errURLPath,

	"git@" + strings.Repeat("h", 254) + ":x":    errURLForm,
	strings.Repeat("u", 129) + "@git.example:x": errURLForm,
}

func TestParseURL(t *testing.T) {
	for url, want := range goodURLs {
		if got, err := parseEndpoint(url); got != want {
			t.Errorf("%s gave %+v, %v; want %+v", url, got, err, want)
		}
	}
	for url, want := range badURLs {
		if _, err := ParseURL(url); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", url, err, want)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	for url := range goodURLs {
		f.Add(url)
	}
	for url := range badURLs {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		address, err := ParseURL(url)
		if err != nil {
			if !slices.Contains([]error{errURLForm, errURLUser, errURLQuery, errURLPort, errURLPath}, err) {
				t.Errorf("the error may repeat the URL: %v", err)
			}
			return
		}
		if defaultPorts[address.Scheme] == "" || address.Path == "" || strings.HasPrefix(address.Path, "/") {
			t.Errorf("got %+v", address)
		}
		if address.Scheme != "ssh" {
			// Requests go to this URL, so it must name the same server.
			if again, err := ParseURL(address.Scheme + "://" + address.server() + "/" + address.Path); again != address {
				t.Errorf("%+v became %+v, %v", address, again, err)
			}
		}
	})
}
