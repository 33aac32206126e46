package browser

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/stackop/stackop/test/lab"
)

// Tab is one open page. Its methods end the test if they fail.
type Tab struct {
	Close func()

	t   testing.TB
	ctx context.Context
}

func run[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, lab.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	result, err := run(tab, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

func evaluate[T any](tab *Tab, script string) (T, error) {
	return run(tab, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Eval returns what a script gives, once that has settled if it is a promise.
func Eval[T any](tab *Tab, script string) T {
	tab.t.Helper()
	return must(tab, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Go loads a URL, or a path on the same site.
func (tab *Tab) Go(url string) {
	tab.t.Helper()
	if strings.HasPrefix(url, "/") {
		url = Eval[string](tab, "location.origin") + url
	}
	must(tab, chromedp.Navigate(url))
}

// TryGo is Go for a site that may not be up yet. It fails unless the page has such an element.
func (tab *Tab) TryGo(url, selector string) error {
	if _, err := run(tab, chromedp.Navigate(url)); err != nil {
		return err
	}
	_, err := evaluate[string](tab, fmt.Sprintf(`document.querySelector(%q).tagName`, selector))
	return err
}

// Path returns the address, less the site.
func (tab *Tab) Path() string {
	tab.t.Helper()
	return Eval[string](tab, "location.pathname + location.search")
}

// Until waits until a script gives true.
func (tab *Tab) Until(script string) {
	tab.t.Helper()
	lab.Eventually(tab.t, script, func() error {
		holds, err := evaluate[bool](tab, "Boolean("+script+")")
		if err == nil && !holds {
			err = errors.New("it is false")
		}
		return err
	})
}

// Await waits until an element is on the screen, and has each of words in this order. It returns the text, on one line.
func (tab *Tab) Await(selector string, words ...string) (text string) {
	tab.t.Helper()
	lab.Eventually(tab.t, fmt.Sprintf("%s shows %q", selector, words), func() (err error) {
		text, err = evaluate[string](tab, fmt.Sprintf(`{
			const found = document.querySelector(%q);
			if (document.readyState !== "complete" || !found?.checkVisibility()) throw "it is not on the screen";
			found.innerText }`, selector))
		text = strings.Join(strings.Fields(text), " ")
		rest := text
		for _, word := range words {
			var found bool
			if _, rest, found = strings.Cut(rest, word); !found && err == nil {
				err = fmt.Errorf("it shows %q", text)
			}
		}
		return err
	})
	return text
}

// AwaitGone waits until no such element is on the screen.
func (tab *Tab) AwaitGone(selector string) {
	tab.t.Helper()
	tab.Until(fmt.Sprintf(`!document.querySelector(%q)?.checkVisibility()`, selector))
}

// control finds the link, button or field within scope that has this label, or whose label starts with it.
func control(scope, label string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q + " :is(a, button, input, select)")].find((e) =>
		e.checkVisibility() && (e.labels?.[0]?.innerText.trim().startsWith(%[2]q) || e.innerText.trim() === %[2]q ||
		e.ariaLabel === %[2]q))`, scope, label)
}

// Click waits for a control, and clicks on it with the mouse. A live page can move it meanwhile, so the
// click counts only once it has hit, and one that would hit something else is stopped.
func (tab *Tab) Click(scope, label string) {
	tab.t.Helper()
	lab.Eventually(tab.t, fmt.Sprintf("%q in %s is clicked", label, scope), func() error {
		at, err := evaluate[[2]float64](tab, `{
			const target = `+control(scope, label)+`;
			if (document.readyState !== "complete" || !target) throw "there is no such control";
			target.scrollIntoView({block: "center"});
			window.missed = true;
			window.aim?.abort();
			window.aim = new AbortController();
			addEventListener("click", (event) => {
				window.missed = !target.contains(event.target);
				if (window.missed) event.preventDefault();
			}, {once: true, capture: true, signal: window.aim.signal});
			const box = target.getBoundingClientRect();
			[box.x + box.width / 2, box.y + box.height / 2] }`)
		if err != nil {
			return err
		}
		must(tab, chromedp.MouseClickXY(at[0], at[1]))
		// This fails, or finds no such variable, if the click has led to another page.
		if missed, _ := evaluate[bool](tab, "window.missed === true"); missed {
			return errors.New("the click missed")
		}
		return nil
	})
}

// Fill types text over what a field has. In a list, that chooses the entry which starts so.
func (tab *Tab) Fill(label, text string) {
	tab.t.Helper()
	field := control("main", label)
	tab.Until(`document.readyState === "complete" && ` + field)
	Eval[bool](tab, `{ const field = `+field+`; field.focus(); field.select?.(); true }`)
	tab.Press(text)
}

// Press sends keys to whatever has the focus. Package kb of chromedp names the special ones.
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	must(tab, chromedp.KeyEvent(keys))
}

// TabTo presses Tab until the focus is on what has this label.
func (tab *Tab) TabTo(label string) {
	tab.t.Helper()
	const mostStops = 60
	tab.Until(`document.readyState === "complete" && ` + control("body", label))
	for range mostStops {
		if tab.Press("\t"); Eval[bool](tab, "document.activeElement === "+control("body", label)) {
			return
		}
	}
	tab.t.Fatalf("the Tab key does not reach %q", label)
}

// Resize sets the size of the window's inside.
func (tab *Tab) Resize(width, height int64, options ...chromedp.EmulateViewportOption) {
	tab.t.Helper()
	must(tab, chromedp.EmulateViewport(width, height, options...))
}

// Prefer has the system ask for a light or a dark theme.
func (tab *Tab) Prefer(scheme string) {
	tab.t.Helper()
	if _, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}); err != nil {
		tab.t.Fatal(err)
	}
}

// Screenshot returns the whole page as a PNG.
func (tab *Tab) Screenshot() []byte {
	tab.t.Helper()
	const lossless = 100
	return must(tab, chromedp.FullScreenshot(lossless))
}
