// Package browser drives a real Chromium, as a person would: by what a link says, with a mouse and a keyboard.
package browser

import (
	"context"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/stackop/stackop/test/lab"
)

// Browser is one Chromium with an empty profile. Its tabs share their cookies.
type Browser struct {
	t   testing.TB
	ctx context.Context
}

// Start starts one that ends with the test. It reaches only the loopback address, to which it resolves *.example.
func Start(t testing.TB) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(lab.Program(t, "chromium")), chromedp.StartTimeout(lab.Patience),
		chromedp.DisableGPU, chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	t.Cleanup(closeBrowser)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	return &Browser{t, ctx}
}

// Open opens a URL in a window of its own. The test fails if a script there throws, or breaks the content policy.
func (b *Browser) Open(url string) *Tab {
	b.t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx)
	tab := &Tab{t: b.t, ctx: ctx, Close: closeTab}
	messages, ended := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(ended)
		for message, err := range messages {
			// Also logged as errors: an answer such as 401, and that an opener policy counts only under TLS.
			if err != nil || message.Source == "network" || strings.Contains(message.String(), "origin was untrustworthy") {
				continue
			}
			if message.IsException() || message.Type == "error" {
				b.t.Errorf("the console has: %s", message)
			}
		}
	}()
	b.t.Cleanup(func() {
		if b.t.Failed() && ctx.Err() == nil {
			text, _ := evaluate[string](tab, `location.href + "\n" + document.body.innerText`)
			b.t.Logf("a tab shows %s", text)
		}
		closeTab()
		<-ended
	})
	tab.Resize(1280, 800)
	tab.Go(url)
	return tab
}
