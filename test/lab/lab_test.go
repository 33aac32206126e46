package lab_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stackop/stackop/test/lab"
)

func TestLabRunsAWorkloadAndLeavesNothing(t *testing.T) {
	var name string
	t.Run("workload", func(t *testing.T) {
		l := lab.Start(t, lab.Options{})
		name = l.Name
		private := l.StartRegistry(t, "sesame")
		image := private.PushProbe(t, "7")
		l.Docker("pull", image).Exits(t, 1, "no basic auth credentials")
		private.Login(t).Docker("service", "create", "-d", "--with-registry-auth", "-p", "mode=host,published=8080,target=8080", image).OK(t)

		lab.Eventually(t, "the probe serves its version", func() error {
			response, err := l.HTTP().Get("http://" + l.Nodes[0].Address + ":8080")
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			if body, _ := io.ReadAll(response.Body); strings.TrimSpace(string(body)) != "7" {
				return fmt.Errorf("it served %q", body)
			}
			return nil
		})
	})
	if name == "" || os.Getenv("STACKOP_LAB") != "" {
		t.Skip("no lab of its own was started")
	}
	for _, path := range []string{"/tmp/swarmlab/" + name, "/run/netns/lab-" + name + "-hub"} {
		if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s outlived the lab", path)
		}
	}
}
