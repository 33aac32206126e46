package bundle

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func (f files) inMemory() fstest.MapFS {
	memory := fstest.MapFS{}
	for path, content := range f {
		memory[path] = &fstest.MapFile{Data: []byte(content)}
	}
	return memory
}

func TestFilesInMemoryGiveTheSameStackAsOnDisk(t *testing.T) {
	f := files{
		"shop/compose.yml": web(
			"extends: {file: ../lib/base.yml, service: app}", "user: ${WHO}", "label_file: ./labels",
			"env_file: [web.env, {path: absent.env, required: false}]", "configs: [site]", "secrets: [key]",
			`volumes: ["/srv:/srv"]`,
		) + "configs: {site: {file: conf/site}}\nsecrets: {key: {file: ../key}}",
		"prod.yml":       "services: {web: {hostname: prod}}",
		"vars.env":       "WHO=me",
		"key":            "hunter2",
		"lib/base.yml":   "services: {app: {env_file: base.env}}",
		"lib/base.env":   "BASE=1",
		"shop/web.env":   "WEB=1",
		"shop/labels":    "team=shop",
		"shop/conf/site": "listen 80",
	}
	options := Options{
		Files: []string{"./shop/compose.yml", "prod.yml"}, EnvFiles: []string{"vars.env"},
		Stack: "shop", Salt: salt("s"), Strict: true,
	}
	onDisk := f.mustLoad(t, options)

	t.Chdir(t.TempDir())
	options.FS = f.inMemory()
	inMemory, err := Load(options)
	if err != nil {
		t.Fatal(err)
	}
	want(t, inMemory, onDisk)
	want(t, containerOf(inMemory).Env, []string{"BASE=1", "WEB=1"})
}

func TestTheAdviceAboutDotEnvComesFromTheFS(t *testing.T) {
	f := files{"app/compose.yml": "services: {web: {image: 'app:${TAG}'}}", "app/.env": "TAG=2"}
	_, err := Load(Options{FS: f.inMemory(), Files: []string{"app/compose.yml"}, Stack: "shop"})
	wantFault(t, err, "--env-file "+filepath.FromSlash("app/.env"))
}

// checkedFS fails the test if it is asked for a name outside itself.
type checkedFS struct {
	t     *testing.T
	files fs.FS
}

func (c checkedFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		c.t.Errorf("the FS was asked for %q", name)
	}
	return c.files.Open(name)
}

func TestNoPathLeavesTheFS(t *testing.T) {
	// Each path below names one of these files on disk, and its content would be accepted if it were read.
	dir := t.TempDir()
	working := filepath.Join(dir, "working")
	if err := os.Mkdir(working, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(working)

	const variables = "A=1"
	for name, use := range map[string]struct {
		compose, content string
		options          func(o *Options, path string)
	}{
		"a Compose file":       {web(), web(), func(o *Options, path string) { o.Files = []string{path} }},
		"--env-file":           {web(), variables, func(o *Options, path string) { o.EnvFiles = []string{path} }},
		"extends":              {compose: web("extends: {file: 'PATH', service: web}"), content: web()},
		"include":              {compose: "include: ['PATH']", content: web()},
		"an included env_file": {compose: web() + "include: [{path: base.yml, env_file: 'PATH'}]", content: variables},
		"env_file":             {compose: web("env_file: 'PATH'"), content: variables},
		"an optional env_file": {compose: web("env_file: [{path: 'PATH', required: false}]"), content: variables},
		"label_file":           {compose: web("label_file: 'PATH'"), content: variables},
		"a config":             {compose: web("configs: [c]") + "configs: {c: {file: 'PATH'}}", content: "x"},
		"a secret":             {compose: web("secrets: [s]") + "secrets: {s: {file: 'PATH'}}", content: "x"},
	} {
		t.Run(name, func(t *testing.T) {
			outside := filepath.Join(dir, "outside")
			for _, path := range []string{outside, filepath.Join(working, "on-disk")} {
				if err := os.WriteFile(path, []byte(use.content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			load := func(path string) error {
				memory := files{"compose.yml": strings.ReplaceAll(use.compose, "PATH", path), "in": use.content}.inMemory()
				memory["base.yml"] = &fstest.MapFile{Data: []byte("services: {}")}
				memory["link-up"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../outside")}
				memory["link-absolute"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(outside)}
				options := Options{FS: checkedFS{t, memory}, Files: []string{"compose.yml"}, Stack: "shop"}
				if use.options != nil {
					use.options(&options, path)
				}
				loaded, err := Load(options)
				if err == nil && path != "in" && len(containerOf(loaded).Env) > 0 {
					t.Errorf("%s was read from the disk", path)
				}
				return err
			}

			if err := load("in"); err != nil {
				t.Fatal(err)
			}
			for _, path := range []string{outside, "../outside", "sub/../../outside", "../working/on-disk"} {
				wantFault(t, load(path), errOutside.Error())
			}
			for _, path := range []string{"on-disk", "link-up", "link-absolute"} {
				if err := load(path); name != "an optional env_file" {
					wantFault(t, err, "cannot be read", fs.ErrNotExist.Error())
				}
			}
		})
	}
}

func TestWithNoFSOnlyStandardInputIsRead(t *testing.T) {
	files{"compose.yml": web(), "web.env": "A=1"}.mustLoad(t, Options{})
	piped := func(text string) error {
		_, err := Load(Options{Files: []string{"-"}, Stdin: strings.NewReader(text), Stack: "shop"})
		return err
	}
	if err := piped(web()); err != nil {
		t.Error(err)
	}
	wantFault(t, piped(web("env_file: web.env")), errNoFS.Error())
}

func TestARelativeBindMountNeedsAHost(t *testing.T) {
	f := files{"compose.yml": web(`volumes: ["./data:/data"]`)}
	_, err := Load(Options{FS: f.inMemory(), Files: []string{"compose.yml"}, Stack: "shop"})
	wantFault(t, err, "line 4", "give the absolute path")
}
