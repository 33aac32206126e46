package assess

import (
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/test/fixture"
)

func TestATaskCannotPutControlCharactersInTheStatus(t *testing.T) {
	live := fixture.Live(fixture.Service("web", "app:1").Spec, swarm.TaskStateFailed)
	live.Tasks[0].Status.Err = "a\x1b[2J\u202eb"
	if got, _ := Recovery(nil, live, 1); got == nil || !strings.Contains(got.Message, "a [2J b") {
		t.Errorf("got %+v", got)
	}
}
