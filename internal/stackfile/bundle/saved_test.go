package bundle

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const savedCompose = `x-common: &common
  image: app:${TAG}
  labels: {note: "naïve 日本 🚀"}
services:
  web:
    <<: *common
    env_file: web.env
    configs: [page]
    command:
      - |
        one
        two
configs:
  page:
    content: |
      a/b
      é
`

var savedFiles = files{
	"compose.yml": savedCompose,
	"manifest.yml": "apiVersion: stackop.swarm/v1alpha1\nkind: Stack\nmetadata:\n  name: shop\nspec:\n  compose: |\n    " +
		strings.ReplaceAll(strings.TrimSpace(savedCompose), "\n", "\n    ") + "\n",
	"web.env":  "GREETING=héllo\n# A comment.\nLAST=1\n",
	"vars.env": "TAG=1\nOTHER='é'\n",
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return encoded
	}
}

func asJSON(text string) string {
	var value any
	_ = yaml.Unmarshal([]byte(text), &value)
	data, _ := json.MarshalIndent(value, "\t", "\t")
	return strings.NewReplacer("/", `\/`, "🚀", `\ud83d\ude80`).Replace("\t" + string(data))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, tc := range []struct {
		name     string
		save     func(string) string
		yamlOnly bool
	}{
		{name: "CRLF", save: func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }},
		{name: "CR", save: func(s string) string { return strings.ReplaceAll(s, "\n", "\r") }},
		{name: "BOM", save: func(s string) string { return "\uFEFF" + s }},
		{name: "UTF-16 from PowerShell", save: utf16(unicode.LittleEndian, unicode.UseBOM)},
		{name: "UTF-16BE", save: utf16(unicode.BigEndian, unicode.UseBOM)},
		{name: "UTF-16 with no mark", save: utf16(unicode.LittleEndian, unicode.IgnoreBOM)},
		{name: "blank lines and a comment", save: func(s string) string { return "\n\n# Note.\n" + s + "\n\n" }},
		{name: "leading ---", save: func(s string) string { return "---\n" + s }, yamlOnly: true},
		{name: "trailing ---", save: func(s string) string { return s + "---\n" }, yamlOnly: true},
		{name: "trailing ...", save: func(s string) string { return s + "...\n" }, yamlOnly: true},
		{name: "JSON", save: asJSON, yamlOnly: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			saved := files{}
			for path, content := range savedFiles {
				saved[path] = content
				if !tc.yamlOnly || strings.HasSuffix(path, ".yml") {
					saved[path] = tc.save(content)
				}
			}
			options := Options{Files: []string{"compose.yml"}, Stack: "shop", EnvFiles: []string{"vars.env"}, Strict: true}
			clean := savedFiles.mustLoad(t, options)
			for _, options.Files[0] = range []string{"compose.yml", "manifest.yml"} {
				want(t, string(saved.mustLoad(t, options).Manifest), string(clean.Manifest))
			}
		})
	}
}
