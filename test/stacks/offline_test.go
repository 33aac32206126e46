package stacks_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/compose"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/spec"
)

func TestEveryStackLoadsOrGetsItsLineAndFix(t *testing.T) {
	all, rescued := samples(t), 0
	if len(all) == 1 {
		t.Skip("it needs the public stacks")
	}
	for _, s := range all {
		_, err := bundle.Load(s.options())
		var fault *manifest.Error
		switch {
		case err == nil && !s.accepted:
			rescued++
		case err == nil:
		case s.accepted:
			t.Errorf("%s: the stock CLI takes it, and we say: %v", s.name, err)
		case !errors.As(err, &fault) || fault.File != s.file() || fault.Line == 0 || !strings.Contains(fault.Cause, "; "):
			t.Errorf("%s: the error lacks its line or its fix: %v", s.name, err)
		default:
			t.Logf("%s is refused: %v", s.name, err)
		}
	}
	if rescued < 7 {
		t.Errorf("%d of the stacks that the stock CLI rejects are valid, want at least 7", rescued)
	}
}

func TestControllersReadWhatApplyAndRenderMeant(t *testing.T) {
	for _, s := range samples(t) {
		options := s.options()
		applied, err := bundle.Load(options)
		if err != nil {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			options.Inline = true
			rendered, err := bundle.Load(options)
			if err != nil {
				t.Fatal(err)
			}
			for mode, b := range map[string]*bundle.Bundle{"apply": applied, "render": rendered} {
				doc, err := manifest.ParseStack(b.Manifest, nil)
				if err != nil {
					t.Fatalf("%s: %v", mode, err)
				}
				stored, err := compose.Convert(doc, "")
				if err != nil {
					t.Fatalf("%s: %v", mode, err)
				}
				if diff := cmp.Diff(applied.Stack, stored,
					cmpopts.IgnoreFields(spec.Stack{}, "Warnings"), cmpopts.IgnoreFields(spec.Object{}, "Inline")); diff != "" {
					t.Errorf("%s (-files +stored):\n%s", mode, diff)
				}
			}
		})
	}
}
