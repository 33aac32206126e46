package spec

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCompareSpeaksCompose(t *testing.T) {
	a := rich(t)
	b := Clone(a)
	edits(scale(5), label("traefik.enable", "false"), variables("MODE=slow", "EMPTY=", "UNSET=now", `GREETING=héllo, "you"`))(&b)
	b.TaskTemplate.Resources.Limits.NanoCPUs = 2e9
	b.TaskTemplate.Resources.Limits.MemoryBytes = 1 << 30
	want := []Difference{
		{Field: "environment.MODE", From: "fast", To: "slow", Restarts: true, Sensitive: true},
		{Field: "environment.UNSET", From: "(unset)", To: "now", Restarts: true, Sensitive: true},
		{Field: "deploy.resources.limits.cpus", From: "1.5", To: "2", Restarts: true},
		{Field: "deploy.resources.limits.memory", From: "512M", To: "1G", Restarts: true},
		{Field: "deploy.replicas", From: "4", To: "5"},
		{Field: "deploy.labels.traefik.enable", From: "true", To: "false"},
	}
	if diff := cmp.Diff(want, Compare(a, b)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestParseField(t *testing.T) {
	for entry, want := range map[string]string{
		"image":                   "image",
		"replicas":                "deploy.replicas",
		" env.TOKEN ":             "environment.TOKEN",
		"labels":                  "labels",
		"deploy.labels.traefik.*": "deploy.labels.traefik",
		"resources":               "deploy.resources",
	} {
		if got, err := ParseField(entry); got != want || err != nil {
			t.Errorf("ParseField(%q) = %q, %v; want %q", entry, got, err, want)
		}
	}
	for entry, want := range map[string]string{
		"":              "is not a field",
		"replica":       "deploy.replicas",
		"image.tag":     "is not a field",
		"environment.":  "is not a field",
		"labels.trae*k": "a wildcard can only",
	} {
		if _, err := ParseField(entry); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseField(%q) = %v; want an error with %q", entry, err, want)
		}
	}
}

func TestBindUndoesNamed(t *testing.T) {
	s := rich(t)
	ids := IDs{Networks: map[string]string{"shop_front": "n1"}, Configs: map[string]string{"shop_conf": "c1"}}
	if _, err := Bind(s, ids); err == nil || err.Error() != "secret shop_token does not exist" {
		t.Errorf("without the secret: %v", err)
	}
	ids.Secrets = map[string]string{"shop_token": "s1"}
	bound, err := Bind(s, ids)
	if err != nil {
		t.Fatal(err)
	}
	c, networks := bound.TaskTemplate.ContainerSpec, Networks(bound)
	got := []string{networks[0].Target, networks[1].Target, c.Configs[0].ConfigID, c.Secrets[0].SecretID}
	if diff := cmp.Diff([]string{"n1", "shop_back", "c1", "s1"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	checkBytes(t, rich(t), s)
	checkEffect(t, "binding and naming", s, Named(bound, func(id string) string { return map[string]string{"n1": "shop_front"}[id] }), movesNothing)

	renamed := RenameObject(bound, Config, "shop_conf", "shop_conf-2")
	if diff := cmp.Diff([]Object{{Kind: Config, Name: "shop_conf-2"}, {Kind: Secret, Name: "shop_token"}}, Mounts(renamed)); diff != "" {
		t.Errorf("after RenameObject (-want +got):\n%s", diff)
	}
	if id := renamed.TaskTemplate.ContainerSpec.Configs[0].ConfigID; id != "" {
		t.Errorf("the renamed config kept the old one's ID, %s", id)
	}
}

func TestMountTraits(t *testing.T) {
	for mount, want := range map[string][2]bool{
		`{"Type": "volume"}`:                                   {true, false},
		`{"Type": "volume", "ReadOnly": true}`:                 {false, false},
		`{"Type": "tmpfs"}`:                                    {false, false},
		`{"Source": "/srv"}`:                                   {true, false},
		`{"Source": "/var/run/docker.sock", "ReadOnly": true}`: {false, true},
		`{"Source": "/var/run/", "ReadOnly": true}`:            {false, true},
	} {
		s := parse(t, `{"TaskTemplate": {"ContainerSpec": {"Mounts": [`+mount+`]}}}`)
		if got := [2]bool{Stateful(s), MountsDockerSocket(s)}; got != want {
			t.Errorf("%s: Stateful and MountsDockerSocket = %v, want %v", mount, got, want)
		}
	}
}
