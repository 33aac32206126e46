package docker

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// Engine 29 gives every inspected network a map of containers, and no listed one.
func TestANodesCopyOfARemovedNetworkIsNotTheSwarms(t *testing.T) {
	const stored, leftover = `"Id": "a", "Name": "a", "Scope": "swarm"`, `"Id": "b", "Name": "b", "Scope": "swarm", "Peers": [{"Name": "n1"}]`
	d := serve(t, func(w http.ResponseWriter, r *http.Request) {
		answer := "[]"
		switch path, filters := r.URL.Path, r.URL.Query().Get("filters"); {
		case strings.HasSuffix(path, "/networks/a"):
			answer = `{` + stored + `, "Containers": {}}`
		case strings.HasSuffix(path, "/networks/b"):
			answer = `{` + leftover + `, "Containers": {"c": {}}}`
		case strings.Contains(filters, `"b"`):
			answer = `[{` + leftover + `}]`
		case strings.HasSuffix(path, "/networks"):
			answer = `[{` + stored + `}, {` + leftover + `}]`
		}
		_, _ = io.WriteString(w, answer)
	})
	if listed, err := d.Networks(t.Context(), engine.Filter{}); len(listed) != 1 || listed[0].ID != "a" {
		t.Errorf("listed %v, %v", listed, err)
	}
	if _, err := d.Network(t.Context(), "a"); err != nil {
		t.Error(err)
	}
	_, err := d.Network(t.Context(), "b")
	wantKind(t, err, engine.ErrNotFound)
}
