package bundle

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/stackfile/compose"
	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// object is a config or a secret whose content the files give.
type object struct {
	*compose.Content
	node *tree.Node
	name string
	// decrypted is set if its file is a SOPS file.
	decrypted bool
}

// storeObjects takes the content of configs and secrets out of the user's
// files, and leaves in doc only what the controllers can resolve.
func (l *loader) storeObjects(bundle *Bundle, doc *manifest.Document) error {
	configs, err := l.readObjects(doc, spec.Config)
	if err != nil {
		return err
	}
	secrets, err := l.readObjects(doc, spec.Secret)
	if err != nil {
		return err
	}
	for _, config := range configs {
		if config.decrypted {
			l.decrypted.Configs = append(l.decrypted.Configs, config.Stock)
		} else if config.node.Get("file") == nil && l.decrypted.In(string(config.Data)) {
			l.decrypted.filledConfigs = append(l.decrypted.filledConfigs, config.Stock)
		}
		if l.Inline {
			config.inline()
			continue
		}
		config.name = config.Name(config.Digest())
		bundle.Configs = append(bundle.Configs, swarm.ConfigSpec{
			Annotations: config.annotations(), Data: config.Data, Templating: config.Templating,
		})
		config.refer()
	}
	if l.Seal != nil {
		return l.sealAll(secrets)
	}
	if err := l.nameSecrets(secrets); err != nil {
		return err
	}
	for _, secret := range secrets {
		bundle.Secrets = append(bundle.Secrets, Secret{
			SecretSpec: swarm.SecretSpec{
				Annotations: secret.annotations(), Data: secret.Data, Templating: secret.Templating,
			},
			Command: secret.command(),
		})
		secret.refer()
	}
	return nil
}

// readObjects reads those in use, and removes from doc the others that have content.
func (l *loader) readObjects(doc *manifest.Document, kind spec.ObjectKind) ([]*object, error) {
	section, used := doc.Compose.Get(compose.Section(kind)), compose.Used(doc, compose.Section(kind))
	var objects []*object
	for _, n := range section.Children() {
		switch {
		case cmp.Or(n.Get("file"), n.Get("environment"), n.Get("content")) == nil:
		case !used[n.Key]:
			compose.WarnUnused(section.Take(n.Key), &l.warnings)
		default:
			data, decrypted, err := l.objectData(n)
			if err != nil {
				return nil, err
			}
			content, err := compose.Describe(doc.Stack.Name, kind, n, data)
			if err != nil {
				return nil, err
			}
			objects = append(objects, &object{Content: content, node: n, decrypted: decrypted})
		}
	}
	slices.SortFunc(objects, func(a, b *object) int { return cmp.Compare(a.node.Key, b.node.Key) })
	return objects, nil
}

func (l *loader) objectData(n *tree.Node) (data []byte, decrypted bool, err error) {
	if file := n.Get("file"); file != nil {
		if data, err = l.readNamed(file); err != nil {
			return nil, false, err
		}
		return l.decrypt(file.Text, data)
	}
	variable := n.Get("environment")
	if variable == nil {
		data, err = compose.InlineData(n)
		return data, false, err
	}
	value, set := l.variables.Lookup(variable.Text)
	if !set {
		// The name is not repeated: `environment: ${TOKEN}`, an easy slip, makes it the value.
		return nil, false, variable.Errorf("names no variable that is set; give the name without a $, and %s",
			l.variables.Advice(variable.Text))
	}
	return []byte(value), false, nil
}

// sealAll makes each declaration hold its value, sealed.
func (l *loader) sealAll(secrets []*object) error {
	for _, secret := range secrets {
		sealed, err := l.Seal(secret.Data)
		if err != nil {
			return err
		}
		n := secret.node
		n.Remove(func(field *tree.Node) bool { return isSource(field.Key) || field.Key == manifest.Extension })
		n.Ensure(manifest.Extension).Set(syntax.SealedKey, n.NewText(sealed))
	}
	return nil
}

func (l *loader) nameSecrets(secrets []*object) error {
	if len(secrets) == 0 {
		return nil
	}
	if l.Salt == nil {
		for _, secret := range secrets {
			blank := *secret.Content
			blank.Data = nil
			secret.name = blank.Name(blank.Digest())
			if l.Inline {
				l.warnings.Add(secret.node, "is named without the swarm's salt, "+
					"so a new value will not give it a new name; render with a manager at hand")
			}
		}
		return nil
	}
	salt, err := l.Salt()
	if err != nil {
		return err
	}
	name := (*compose.Content).SecretName
	if l.SaveMemory {
		name = (*compose.Content).SecretNameInTurn
	}
	parallel.Each(len(secrets), min(runtime.GOMAXPROCS(0), 8), func(i int) {
		secrets[i].name = name(secrets[i].Content, salt)
	})
	return nil
}

func (o *object) annotations() swarm.Annotations {
	return swarm.Annotations{Name: o.name, Labels: o.Labels}
}

// refer makes the declaration point to the object that will be stored.
func (o *object) refer() {
	n := o.node
	n.SetMapping(nil)
	n.Set("name", n.NewText(o.name))
	n.Ensure("external").SetBool(true)
	n.Ensure(manifest.Extension).Set(syntax.StockKey, n.NewText(o.Stock))
}

// inline makes the declaration hold the content.
func (o *object) inline() {
	n, content := o.node, string(o.Data)
	n.Remove(func(field *tree.Node) bool { return isSource(field.Key) || field.Key == manifest.Extension })
	if !utf8.Valid(o.Data) || bytes.IndexByte(o.Data, 0) >= 0 {
		content = base64.StdEncoding.EncodeToString(o.Data)
		n.Ensure(manifest.Extension).Set(syntax.EncodingKey, n.NewText("base64"))
	}
	n.Set("content", n.NewText(content))
}

// command is the line of shell that creates a secret from where its value is now.
func (o *object) command() string {
	words := []string{"docker", "secret", "create"}
	for _, key := range slices.Sorted(maps.Keys(o.Labels)) {
		words = append(words, "-l", quote(key+"="+o.Labels[key]))
	}
	if o.Templating != nil {
		words = append(words, "--template-driver", quote(o.Templating.Name))
	}
	line := strings.Join(append(words, o.name), " ")
	if file := o.node.Get("file"); o.decrypted {
		return "sops decrypt " + quote(filepath.ToSlash(file.Text)) + " | " + line + " -"
	} else if file != nil {
		return line + " " + quote(filepath.ToSlash(file.Text))
	}
	return `printf %s "$` + o.node.Get("environment").Text + `" | ` + line + " -"
}

var plainWord = regexp.MustCompile(`^[\w./][\w./=:,@+-]*$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
