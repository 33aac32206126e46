package sops_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/stackop/stackop/internal/secrets/sops"
	"github.com/stackop/stackop/test/realsops"
)

// replace returns an edit of the first match.
func replace(pattern, with string) func(string) string {
	expression := regexp.MustCompile(pattern)
	return func(text string) string {
		at := expression.FindStringSubmatchIndex(text)
		if at == nil {
			return text
		}
		return text[:at[0]] + string(expression.ExpandString(nil, with, text, at)) + text[at[1]:]
	}
}

func TestDamagedFiles(t *testing.T) {
	key := realsops.NewKey(t)
	edits := map[string]struct {
		edit  func(string) string
		cause string
		// offline is set if the damage shows without a key.
		offline bool
	}{
		"removed entry":     {replace(`.*second.*\n`, ""), "MAC does not match", false},
		"reordered entries": {replace(`(.*first.*\n)(.*second.*\n)`, "$2$1"), "MAC does not match", false},
		"added entry":       {replace(`(.*)open(_unencrypted.*\n)`, "${1}more$2$0"), "MAC does not match", false},
		"edited open value": {replace(`visible`, "other"), "MAC does not match", false},
		"renamed to open":   {replace(`first`, "first_unencrypted"), "MAC does not match", false},
		"moved value":       {replace(`first`, "fourth"), "edited or moved", false},
		"changed to int":    {replace(`type:str`, "type:int"), "edited or moved", false},
		"changed to note":   {replace(`type:str`, "type:comment"), "edited or moved", false},
		"emptied value":     {replace(`(first\W+?)ENC\[.*?\]`, "$1"), "MAC does not match", false},
		"changed date":      {replace(`(lastmodified\W+)2`, "${1}1"), "lastmodified", false},
		"plain value":       {replace(`(first\W+)ENC\[.*?\]`, "${1}hunter2"), "should be encrypted", true},
		"empty nonce":       {replace(`(first.*iv:)[^,]*`, "$1"), "should be encrypted", true},
		"no MAC":            {replace(`.*mac\W+ENC.*\n`, ""), "MAC is missing", true},
		"no date":           {replace(`.*lastmodified.*\n`, ""), "lastmodified is missing", true},
		"cut short":         {replace(`(?s)\n[^\n]*sops.*`, "\n"), "damaged", true},
		"merge conflict":    {replace(`.*first.*\n`, "<<<<<<< hunter2\n$0=======\n$0>>>>>>> b\n"), "damaged", true},
		"broken data key":   {replace(`BEGIN AGE`, "BEGIN"), "data key for " + key.Recipient, true},
		"two rules":         {replace(`(.*)unencrypted_suffix(.*\n)`, "${1}encrypted_suffix$2$0"), "one rule", true},
		"two MACs":          {replace(`.*mac\W+ENC.*\n`, "$0$0"), "repeat", true},
		"only PGP":          {strings.NewReplacer("age:", "pgp:", `"age"`, `"pgp"`, "age__", "pgp__").Replace, "only age", true},
	}
	for _, extension := range []string{"yaml", "json", "env", "ini"} {
		plain := samples[extension]
		if extension == "json" {
			plain = strings.Replace(plain, "}", `, "last": 1}`, 1) // So that any other line can be repeated.
		}
		data := string(realsops.Encrypt(t, "x."+extension, []byte(plain), key.Recipient))
		for what, c := range edits {
			t.Run(extension+"/"+what, func(t *testing.T) {
				edited := []byte(c.edit(data))
				for _, name := range []string{"x." + extension, "secret.enc"} {
					if !sops.IsEncrypted(name, edited) {
						t.Errorf("%s is not seen as encrypted", name)
					}
					_ = wantError(t, name, edited, identities(key), c.cause)
					if _, err := sops.Decrypt(name, edited, nil); errors.Is(err, sops.ErrNoKey) == c.offline {
						t.Errorf("with no key, got %v", err)
					}
				}
				if _, err := sops.VariableNames("x.env", edited); extension == "env" && (err != nil) != c.offline {
					t.Errorf("VariableNames: got %v", err)
				}
			})
		}
	}
}

func TestErrorGivesTheLine(t *testing.T) {
	key := realsops.NewKey(t)
	for extension, line := range map[string]int{"yaml": 3, "json": 3, "env": 3, "ini": 4} {
		name := "x." + extension
		data := realsops.Encrypt(t, name, []byte(samples[extension]), key.Recipient)
		data = bytes.Replace(data, []byte("second"), []byte("other"), 1)
		_ = wantError(t, name, data, identities(key), fmt.Sprintf("at line %d ", line))
	}
}

func TestOneDamagedRecipientDoesNotStopAnother(t *testing.T) {
	first, second := realsops.NewKey(t), realsops.NewKey(t)
	data := realsops.Encrypt(t, "x.env", []byte(samples["env"]), first.Recipient+","+second.Recipient)
	data = bytes.Replace(data, []byte("BEGIN AGE"), []byte("BEGIN"), 1)
	wantPlain(t, "x.env", data, identities(second), []byte(samples["env"]))
}

func TestRecipientThatIsAPrivateKeyIsNotShown(t *testing.T) {
	key := realsops.NewKey(t)
	data := realsops.Encrypt(t, "x.env", []byte(samples["env"]), key.Recipient)
	data = bytes.Replace(data, []byte(key.Recipient), key.Private, 1)
	_ = wantError(t, "x.env", data, nil, "an unnamed recipient")
}

func TestPassphraseIsNeverTried(t *testing.T) {
	recipient, err := age.NewScryptRecipient("passphrase")
	identity, identityErr := age.NewScryptIdentity("passphrase")
	if err := errors.Join(err, identityErr); err != nil {
		t.Fatal(err)
	}
	recipient.SetWorkFactor(1)
	sealed := strings.ReplaceAll(seal(t, strings.Repeat("k", 32), recipient), "\n", `\n`)
	data := realsops.Encrypt(t, "x.env", []byte(samples["env"]), realsops.NewKey(t).Recipient)
	data = []byte(replace(`(_enc=).*`, "${1}"+sealed)(string(data)))
	_ = wantError(t, "x.env", data, []age.Identity{identity}, "no key opens")
}

// seal returns an armoured age file.
func seal(t *testing.T, plain string, recipient age.Recipient) string {
	t.Helper()
	var out strings.Builder
	armoured := armor.NewWriter(&out)
	w, err := age.Encrypt(armoured, recipient)
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.WriteString(w, plain)
	if err := errors.Join(err, w.Close(), armoured.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func numbered(count int, format string) string {
	var out strings.Builder
	for i := range count {
		fmt.Fprintf(&out, format, i, i+1)
	}
	return out.String()
}

// With mac_only_encrypted anyone can add readable entries, so these reach the printers too.
func TestOversizedInputIsRefusedCheaply(t *testing.T) {
	key := realsops.NewKey(t)
	valid := map[string]string{}
	for extension, plain := range samples {
		valid[extension] = string(realsops.Encrypt(t, "x."+extension, []byte(plain), key.Recipient, "--mac-only-encrypted"))
	}
	nested := func(depth int, inner string) string {
		return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
	}
	long := strings.Repeat("a", 100_000)
	costlyRule := replace(`unencrypted_suffix=.*`, "encrypted_regex=(a?){1000}b")
	for what, c := range map[string]struct{ name, content, cause string }{
		"too large":       {"x.env", valid["env"] + strings.Repeat("\n", 4<<20), "over 4 MiB"},
		"alias bomb":      {"x.yaml", "a0: &a0 x\n" + numbered(60, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n") + valid["yaml"], "entries"},
		"long alias":      {"x.yaml", "a: &a " + long + "\nb: [" + strings.Repeat("*a,", 1000) + "]\n" + valid["yaml"], "too much work"},
		"alias cycle":     {"x.yaml", "a: &a [*a]\n" + valid["yaml"], "levels deep"},
		"deep YAML":       {"x.yaml", "a: " + nested(5000, "") + "\n" + valid["yaml"], "levels deep"},
		"deep JSON":       {"x.json", `{"a":` + nested(100_000, "") + "," + valid["json"][1:], "levels deep"},
		"wide YAML":       {"x.yaml", "a: [" + strings.Repeat("1,", 250_000) + "]\n" + valid["yaml"], "entries"},
		"wide JSON":       {"x.json", `{"a":[` + strings.Repeat("1,", 30_000) + "1]," + valid["json"][1:], "entries"},
		"long dotenv":     {"x.env", strings.Repeat("a=\n", 30_000) + valid["env"], "entries"},
		"long INI":        {"x.ini", strings.Repeat("[a]\n", 30_000) + valid["ini"], "entries"},
		"long path":       {"x.json", `{"` + long + `":{` + strings.Repeat(`"a":"",`, 1000) + `"a":""},` + valid["json"][1:], "too much work"},
		"costly pattern":  {"x.env", long + "=\n" + costlyRule(valid["env"]), "too much work"},
		"wide alignment":  {"x.ini", "[a_unencrypted]\n" + long + "=\n" + numbered(1000, "k%d=%d\n") + valid["ini"], "decrypts to over"},
		"deep indent":     {"x.yaml", "a_unencrypted: " + nested(90, `"`+strings.Repeat(`a\n`, 60_000)+`"`) + "\n" + valid["yaml"], "decrypts to over"},
		"many recipients": {"x.env", valid["env"] + numbered(5000, "sops_age__list_%[2]d__map_enc=%[1]d\n"), "recipients"},
		"huge index":      {"x.env", strings.ReplaceAll(valid["env"], "age__list_0", "kms__list_99999999999999999999"), "only age"},
	} {
		t.Run(what, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_ = wantError(t, c.name, []byte(c.content), identities(key), c.cause)
			runtime.ReadMemStats(&after)
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 100 {
				t.Errorf("allocated %d MiB", allocated)
			}
		})
	}
}
