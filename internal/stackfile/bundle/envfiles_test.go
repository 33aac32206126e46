package bundle

import (
	"errors"
	"strings"
	"testing"

	"github.com/docker/cli/pkg/kvfile"

	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

var dotEnvCases = []struct{ text, value, warning, fault string }{
	{text: "A=plain text", value: "plain text"},
	{text: "  export A = spaced  ", value: "spaced"},
	{text: "A: yaml", value: "yaml"},
	{text: "A=a=b#c # note", value: "a=b#c"},
	{text: "A=#fff", value: "#fff"},
	{text: "A= # note", value: ""},
	{text: "A=1\nA=2\nA", value: "2"},
	{text: `A="a \"b\"\n\$c # d" # note`, value: "a \"b\"\n$c # d"},
	{text: "A='$B \\n\nmore'\nC=1", value: "$B \\n\nmore"},
	{text: "B=b\nA=$B ${B} ${C:-c} $$B $SHELL", value: "b b c $B sh"},
	{text: "SHELL=other\nA=$SHELL", value: "sh"},
	{text: "A=$2y$05$hunter2", value: "$2y$05$hunter2", warning: "line 1: a $ is followed by no variable"},
	{text: "B='\n'\nA=${C}", warning: "line 3: C is not set"},
	{text: "\nA=\"hunter2", fault: "line 2: a quote is never closed"},
	{text: "A='hunter2' x", fault: "text follows the closing quote"},
	{text: "my hunter2", fault: "line 1: the line is not NAME=VALUE"},
	{text: "A=${SHELL:?x} ${SHELL?x}", value: "sh sh"},
	{text: "E=\nA=${SHELL:+a}|${E:+b}|${E+c}|${U+d}", value: "a||c|"},
	{text: "A=${U:-${SHELL}} ${SHELL:-${U}} ${U:-${V:-<$SHELL>}}", value: "sh sh <sh>"},
	{text: "A=${U-a:-b} ${SHELL-a:-b} ${SHELL:?a-b}", value: "a:-b sh sh"},
	{text: `A=${SHELL:-{"a":{"b":1}}} ${U:-{{.Node.ID}}} ${U:-$$}`, value: "sh {{.Node.ID}} $"},
	{text: `A='it\'s' # note`, value: "it's"},
	{text: "A='C:\\dir\\'\nB='b'", value: `C:\dir\`},
	{text: `B="b" A='a'`, value: "a"},
	{text: "A\u00a0=\u00a0a\u00a0", value: "a"},
	{text: "A=a\t# note", value: "a"},
	{text: "SHELL=${U:?overridden}\nA=a", value: "a"},
	{text: `A="\f\0101\x41"`, value: "\fA\\x41", warning: `line 1: a \ starts an escape`},
	{text: "A=${hunter2.b}", value: "${hunter2.b}", warning: "line 1: a ${ starts no variable"},
	{text: "A=${U:-${V}}", warning: "line 1: V is not set"},
	{text: "E=\nB=\"\n\"\nA=${E:?hunter2}", fault: ".env: line 4: E is required"},
	{text: "A=${U:-${V?hunter2}}", fault: "line 1: V is required"},
	{text: "A=" + strings.Repeat("${U:-", 99) + strings.Repeat("}", 99), fault: "nested too deeply"},
	{text: "A=12345678\n" + strings.Repeat("A=$A$A$A$A\n", 9) + strings.Repeat("B=$A\n", 9), fault: "too many bytes"},
	{text: "A=12345678\n" + strings.Repeat("A=$A$A$A$A\n", 20), fault: "repeat other variables less"},
}

func TestDotEnv(t *testing.T) {
	for _, tc := range dotEnvCases {
		t.Run(tc.text, func(t *testing.T) {
			var warnings tree.Warnings
			values := map[string]string{"SHELL": "sh"}
			err := parseDotEnv(".env", []byte(tc.text), values, map[string]string{"SHELL": "sh"}, &warnings)
			if tc.fault != "" {
				wantFault(t, err, tc.fault)
				return
			}
			if value, set := values["A"]; err != nil || !set || value != tc.value {
				t.Errorf("A = %q, %v; want %q", value, err, tc.value)
			}
			got := strings.Join(warnings.List(), "\n")
			if !strings.Contains(got, tc.warning) || (got == "") != (tc.warning == "") || strings.Contains(got, "hunter2") {
				t.Errorf("warnings = %q, want %q", got, tc.warning)
			}
		})
	}
}

func FuzzDotEnv(f *testing.F) {
	for _, tc := range dotEnvCases {
		f.Add(tc.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		err := parseDotEnv(".env", []byte(text), map[string]string{}, nil, nil)
		if fault, ok := errors.AsType[*manifest.Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Fatalf("the error has no line: %v", err)
		}
	})
}

func TestEnvFileLiesUnderEnvironment(t *testing.T) {
	b := files{
		"compose.yml": web("env_file: [a.env, {path: b.env, format: raw}, {path: absent.env, required: false}]",
			"environment: [OWN=own, PASSED]", "label_file: labels"),
		"a.env":  "OWN=a\nLATER=a\nBARE\nUNSET\nexport SHELL_STYLE=1",
		"b.env":  "LATER='b'",
		"labels": "team=shop",
	}.mustLoad(t, Options{Environ: []string{"BARE=bare", "PASSED=passed"}, Strict: true})
	want(t, containerOf(b).Env, []string{"BARE=bare", "LATER='b'", "OWN=own", "PASSED=passed", "SHELL_STYLE=1"})
	want(t, containerOf(b).Labels["team"], "shop")
}

func TestAnEnvFileWarnsOfWhatAShellWouldReadOtherwise(t *testing.T) {
	for line, warning := range map[string]string{
		"A='hunter2'":     "quotes",
		"A=hunter2 # old": "the # and what follows",
		"A=hunter2 ":      "spaces",
		"A=${B}hunter2":   "no variable is replaced",
	} {
		b := files{"compose.yml": web("env_file: e"), "e": line}.mustLoad(t, Options{})
		want(t, containerOf(b).Env, []string{line})
		if got := strings.Join(b.Warnings, "\n"); !strings.Contains(got, warning) || strings.Contains(got, "hunter2") {
			t.Errorf("%q warns %q", line, got)
		}
	}
}

// Whatever Docker reads from an env_file with plain line ends, we read the same.
func FuzzEnvFileIsReadAsDockerReadsIt(f *testing.F) {
	f.Add("\uFEFFA=1\n  B= 2 \n#c\n\nSET\nUNSET\nD=\"x\"=y\r\n")
	lookup := func(name string) (string, bool) { return "value", name == "SET" }
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := parseKeyFile("e", []byte(text), lookup, nil)
		theirs, theirErr := kvfile.ParseFromReader(strings.NewReader(text), lookup)
		if theirErr != nil || strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\x00") || strings.HasPrefix(text, "\uFEFF\uFEFF") {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
		var ours []string
		for _, entry := range entries {
			ours = append(ours, entry.Key+"="+entry.Text)
		}
		want(t, ours, theirs)
	})
}

// Each of these passed --strict before it was warned of.
func TestAdvicePassesStrict(t *testing.T) {
	for name, f := range map[string]files{
		"an escape":            {"compose.yml": web(), "e": `A="C:\apps"`},
		"a malformed variable": {"compose.yml": web(), "e": "A=${b.c}"},
		"a brace":              {"compose.yml": web(`user: "${UNSET:-/{id}/x}"`), "e": ""},
		"a default in one":     {"compose.yml": web(`user: "${UNSET-x:-y}"`), "e": ""},
	} {
		t.Run(name, func(t *testing.T) {
			want(t, len(f.mustLoad(t, Options{EnvFiles: []string{"e"}, Strict: true}).Warnings), 1)
		})
	}
}
