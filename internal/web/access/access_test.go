package access

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

// hash is of "password", by `htpasswd -nbB`.
const hash = "$2y$05$75vDYIpI1OUhBBJ72IDmDeZ1uFDcnCBdrDSSWHkWvwQsgR8iqn63S"

func TestUsersAreReadAsPeopleSaveThem(t *testing.T) {
	var utf16 strings.Builder
	for _, r := range "a:" + hash + "\r\n" {
		utf16.Write([]byte{byte(r), 0})
	}
	for name, file := range map[string]string{
		"no last newline":     "a:" + hash,
		"htpasswd -n":         "b:" + hash + "\n\na:" + hash + "\n\n",
		"Notepad":             "\ufeffa:" + hash + "\r\n",
		"PowerShell":          "\xff\xfe" + utf16.String(),
		"comments and spaces": "# the team\n  a : " + hash + " \n",
		"nginx's third field": "a:" + hash + ":on call\n",
	} {
		users, err := ParseUsers([]byte(file))
		if err != nil || !users.verify("a", "password") || users.verify("a", "") || users.verify("c", "password") {
			t.Errorf("%s gives %v, %v", name, users, err)
		}
	}
}

func TestAFaultyLineIsNamedAndNotQuoted(t *testing.T) {
	for line, want := range map[string]string{
		"hunter2":                                "is not NAME:HASH",
		":" + hash:                               "is not NAME:HASH",
		"b:hunter2":                              "not a whole bcrypt hash",
		"b:$apr1$hunter2$abcdefghijklmnopqrstuv": "not a whole bcrypt hash",
		"b:" + hash[:59]:                         "not a whole bcrypt hash",
		"b:$2y$99" + hash[6:]:                    "not a whole bcrypt hash",
		"b:" + strings.ReplaceAll(hash, "$", "$$"): "doubled",
		"a:" + hash:     "the same name",
		"b\xe9:" + hash: "UTF-8",
	} {
		_, err := ParseUsers([]byte("a:" + hash + "\n" + line))
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "line 2: ") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestSessionsExpireAndAreBounded(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Unix(0, 0))
	gate, token := ForToken("owner", clock)
	var ids []string
	for range sessionsEach + 1 {
		clock.Step(time.Second)
		id, _ := gate.Redeem(token)
		ids = append(ids, id)
	}
	live := func() int {
		return len(slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			_, found := gate.Identify(id)
			return !found
		}))
	}
	if _, found := gate.Identify(ids[0]); found || live() != sessionsEach {
		t.Errorf("the oldest session lives: %t; %d do in all", found, live())
	}
	if clock.Step(SessionLife - time.Second); live() != 1 {
		t.Errorf("a second before the newest ends, %d live", live())
	}
	if clock.Step(time.Second); live() != 0 {
		t.Error("the newest session has not ended")
	}
}

func TestHosts(t *testing.T) {
	for host, want := range map[string][2]bool{
		"localhost:80": {true, true}, "127.0.0.1:9": {true, true}, "[::1]:80": {true, true}, "OPS.example.:443": {true, true},
		"10.0.0.1": {false, true}, "[fd00::1]:80": {false, true},
		"": {}, "other.example": {}, "127.0.0.1.other.example": {}, "a.localhost": {},
	} {
		names := []string{"ops.example"}
		if got := [2]bool{Hosts{Names: names}.Allows(host), Hosts{Names: names, AnyAddress: true}.Allows(host)}; got != want {
			t.Errorf("%q on the loopback, and on any address: %v", host, got)
		}
	}
}
