package report

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

const (
	maxDiffLines = 200
	diffContext  = 2
)

// ConfigChange is a file whose content differs.
type ConfigChange = plan.ConfigChange

// configReader finds the content of a stack's configs.
type configReader struct {
	engine engine.Engine
	snap   *snapshot.Stack
	// proposed have not been stored.
	proposed  []swarm.ConfigSpec
	decrypted bundle.Decrypted
}

func (r configReader) addLines(ctx context.Context, changes []ConfigChange) {
	for i, change := range changes {
		changes[i].Lines, changes[i].Note = r.compare(ctx, change.From, change.To)
	}
}

func (r configReader) compare(ctx context.Context, from, to string) (lines []string, note string) {
	if r.isDecrypted(from) || r.isDecrypted(to) {
		return nil, "it comes from an encrypted file, so its lines are not shown"
	}
	var contents [2]string
	for i, name := range []string{from, to} {
		data, err := r.content(ctx, name)
		if err != nil {
			return nil, fmt.Sprintf("the config %s cannot be read: %v", name, err)
		}
		contents[i] = string(data)
	}
	before, after := contents[0], contents[1]
	switch both := before + after; {
	case before == after:
		return nil, "its content is the same"
	case !utf8.ValidString(both) || strings.ContainsRune(both, 0):
		return nil, fmt.Sprintf("it is not text, and goes from %d to %d bytes", len(before), len(after))
	case strings.ReplaceAll(before, "\r\n", "\n") == strings.ReplaceAll(after, "\r\n", "\n"):
		return nil, "only its line endings differ"
	}
	unified, err := udiff.ToUnified(from, to, before, udiff.Lines(before, after), diffContext)
	if err != nil {
		return nil, "its lines cannot be compared: " + err.Error()
	}
	const header = 2 // The two names.
	lines = strings.Split(strings.TrimSuffix(unified, "\n"), "\n")[header:]
	if more := len(lines) - maxDiffLines; more > 0 {
		lines, note = lines[:maxDiffLines], "and "+text.Count(more, "more line")
	}
	for i, line := range lines {
		lines[i] = r.decrypted.Hide(strings.TrimSuffix(line, "\r"))
	}
	return lines, note
}

// objects yields each kept Record's entry for a config.
func (r configReader) objects(name string) iter.Seq[spec.Object] {
	return func(yield func(spec.Object) bool) {
		for _, record := range r.snap.Records {
			for _, object := range record.Stack.Objects {
				if object.Kind == spec.Config && object.Name == name && !yield(object) {
					return
				}
			}
		}
	}
}

// isDecrypted assumes the worst of a config that no Record has.
func (r configReader) isDecrypted(name string) bool {
	recorded := false
	for object := range r.objects(name) {
		recorded = true
		if slices.Contains(r.decrypted.Configs, object.Stock) {
			return true
		}
	}
	return !recorded && len(r.decrypted.Configs) > 0
}

func (r configReader) content(ctx context.Context, name string) ([]byte, error) {
	if i := slices.IndexFunc(r.proposed, func(c swarm.ConfigSpec) bool { return c.Name == name }); i >= 0 {
		return r.proposed[i].Data, nil
	}
	for object := range r.objects(name) {
		if object.Inline != nil {
			return object.Inline.Data, nil
		}
	}
	config, err := r.engine.Config(ctx, name)
	return config.Spec.Data, err
}
