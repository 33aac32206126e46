// Lists what would keep somebody from using the view that is shown.
{
  const faults = new Set();
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  const name = (e) => e.outerHTML.slice(0, 100);

  if (document.documentElement.scrollWidth > innerWidth) faults.add("it scrolls sideways");
  if (shown("h1").length !== 1) faults.add("it does not have exactly one h1");
  const ids = [...document.querySelectorAll("[id]")].map((e) => e.id);
  if (new Set(ids).size !== ids.length) faults.add(`an id is used twice: ${ids}`);
  for (const e of shown("a, button, input, select, progress")) {
    if (!(e.textContent.trim() || e.ariaLabel || e.labels?.length)) faults.add(`no label: ${name(e)}`);
  }
  for (const e of shown(".good, .busy, .caution, .bad, .idle")) {
    if (!e.querySelector(".icon") || !e.textContent.trim()) faults.add(`a state by colour alone: ${name(e)}`);
  }
  for (const { name: url } of performance.getEntriesByType("resource")) {
    if (new URL(url).origin !== location.origin) faults.add(`it loads ${url}`);
  }

  // The contrast is that of WCAG 2, level AA. A canvas turns any way of writing a colour into numbers.
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (...layers) => {
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => {
      const part = byte / 255;
      return part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4;
    });
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : ["white"]);
  for (const e of shown("body *")) {
    if (![...e.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) continue;
    const [text, ground] = [luminance(...behind(e), getComputedStyle(e).color), luminance(...behind(e))];
    const contrast = (Math.max(text, ground) + 0.05) / (Math.min(text, ground) + 0.05);
    if (contrast < 4.5) faults.add(`a contrast of ${contrast.toFixed(1)}: ${name(e)}`);
  }
  [...faults];
}
