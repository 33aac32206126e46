package doctor

import (
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
)

func TestFailingRegistryOfAFollowedImage(t *testing.T) {
	swarm := model.New(model.Options{})
	checkWith := func(stack string, images ...store.FollowedImage) findings {
		labels, _ := store.FollowState{Images: images}.Labels()
		if _, err := swarm.CreateConfig(t.Context(), store.Labelled(store.FollowName(stack), labels)); err != nil {
			t.Fatal(err)
		}
		states, err := client.New(swarm).FollowStates(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return checkFollowedImages(states)
	}
	web := []store.RunningImage{{Image: "app:1", Services: []string{"web"}}}

	if found := checkWith("old"); len(found) > 0 {
		t.Errorf("with nothing followed, got %+v", found)
	}
	if found := checkWith("blog", store.FollowedImage{Running: web}); len(found) != 1 || found[0].Level != Fine {
		t.Errorf("with no error, got %+v", found)
	}
	found := checkWith("shop", store.FollowedImage{Running: web, Error: "401"})
	if len(found) != 1 || found[0].Level != Warning || !strings.Contains(found[0].Message, "shop gets no new images for web: 401") {
		t.Errorf("got %+v", found)
	}
}
