package bundle

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/text"
)

// A stored manifest does not show which of its values were decrypted, and a label may be listed
// where a manifest is not. So the label gives only their places. Its JSON is a stored format.
type decryptedLabel struct {
	// Configs are by the names that `docker stack deploy` would give them.
	Configs []string `json:"configs,omitempty"`
	// Values has a place for each: the number of a node in the manifest, and a start and an end in its text.
	Values [][3]int `json:"values,omitempty"`
}

// valuesIn is what a manifest for this Compose file holds. That leaves out a value which only a secret has.
func (d *decrypted) valuesIn(compose *tree.Node) Decrypted {
	placed := Decrypted{Configs: slices.Concat(d.Configs, d.filledConfigs)}
	if len(d.Values) == 0 {
		return placed
	}
	for _, u := range d.uses {
		placed.Values = append(placed.Values, d.variables[u.variable]...)
	}
	_ = compose.Walk(func(n *tree.Node) error {
		if d.fills(n) {
			placed.Values = append(placed.Values, n.String())
		}
		return nil
	})
	placed.Values = text.Distinct(placed.Values)
	return placed
}

func (d Decrypted) label(data []byte) (string, error) {
	if len(d.Values)+len(d.Configs) == 0 {
		return "", nil
	}
	texts, err := textsOf(data)
	if err != nil {
		return "", err
	}
	label := decryptedLabel{Configs: d.Configs}
	for _, value := range d.Values {
		if i := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(text, value) }); i >= 0 {
			start := strings.Index(texts[i], value)
			label.Values = append(label.Values, [3]int{i, start, start + len(value)})
		}
	}
	encoded, err := json.Marshal(label)
	return string(encoded), err
}

// DecryptedIn reads back what a stored manifest has from SOPS files. label is its LabelDecrypted.
func DecryptedIn(data []byte, label string) Decrypted {
	var places decryptedLabel
	if label == "" || json.Unmarshal([]byte(label), &places) != nil {
		return Decrypted{}
	}
	found := Decrypted{Configs: places.Configs}
	texts, _ := textsOf(data)
	for _, place := range places.Values {
		i, start, end := place[0], place[1], place[2]
		if 0 <= i && i < len(texts) && 0 <= start && start < end && end <= len(texts[i]) {
			found.Values = append(found.Values, texts[i][start:end])
		}
	}
	return found
}

// textsOf has each node's key and text, as they are once the manifest has been interpolated.
func textsOf(data []byte) (texts []string, err error) {
	root, _, err := manifest.ParseWhole(data)
	if err != nil {
		return nil, err
	}
	err = root.Walk(func(n *tree.Node) error {
		texts = append(texts, n.Key+"="+strings.ReplaceAll(n.Text, "$$", "$"))
		return nil
	})
	return texts, err
}
