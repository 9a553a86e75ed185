import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";

// xterm.js styles itself with <style> elements and style attributes, which the content security
// policy forbids. The CSS object model is allowed, so both are made to go through that.

function styleStandIn(): HTMLElement {
  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets.push(sheet);
  const element = document.createElement("template");
  Object.defineProperty(element, "textContent", { set: (css: string) => sheet.replaceSync(css) });
  element.remove = () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((each) => each !== sheet);
  };
  return element;
}

function withStyleStandIns(work: () => void): void {
  document.createElement = (tag: string) =>
    tag === "style" ? styleStandIn() : Document.prototype.createElement.call(document, tag);
  try {
    work();
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
}

// For the cells that have a 24-bit colour.
HTMLSpanElement.prototype.setAttribute = function (name: string, value: string): void {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

const theme = {
  background: "#0d1013",
  foreground: "#dde2e7",
  cursor: "#5eead4",
  selectionBackground: "#2a4a52",
  black: "#2a3038",
  red: "#f87171",
  green: "#4ade80",
  yellow: "#facc15",
  blue: "#60a5fa",
  magenta: "#e879f9",
  cyan: "#22d3ee",
  white: "#dde2e7",
  brightBlack: "#7d8793",
  brightRed: "#fca5a5",
  brightGreen: "#86efac",
  brightYellow: "#fde047",
  brightBlue: "#93c5fd",
  brightMagenta: "#f0abfc",
  brightCyan: "#67e8f9",
  brightWhite: "#ffffff",
};

/** The cells are measured once, so the font must be there first. */
export const fontLoaded = document.fonts.load('13px "JetBrains Mono"').catch(() => []);

/** A terminal that fills `parent`, until `signal` aborts. */
export function openScreen(parent: HTMLElement, signal: AbortSignal): Terminal {
  const fontFamily = '"JetBrains Mono", ui-monospace, monospace';
  const terminal = new Terminal({
    theme,
    fontFamily,
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 10_000,
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.parser.registerOscHandler(8, () => true); // Output stays text, and makes no links.
  withStyleStandIns(() => terminal.open(parent));

  fit.fit();
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(parent);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    terminal.dispose();
  });
  return terminal;
}
