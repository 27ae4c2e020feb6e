// Preact keeps markup as text, but a browser hides escapes and obeys the marks that reverse text.
// They are spelt out here, for every element at once, so that no page can forget.

import { type ComponentChildren, Fragment, options } from "preact";
import { printable } from "../../src/base/text.ts";

export function showControlCharacters(): void {
  const earlier = options.vnode;
  options.vnode = (node) => {
    const props = node.props as { children?: ComponentChildren; title?: string };
    if (typeof node.type === "string" || node.type === Fragment) {
      props.children &&= spelt(props.children, node.type === "pre" ? printableLines : printable);
      props.title &&= printable(props.title);
    }
    earlier?.(node);
  };
}

function spelt(children: ComponentChildren, spell: (text: string) => string): ComponentChildren {
  if (Array.isArray(children)) return children.map((child) => spelt(child, spell));
  return typeof children === "string" ? spell(children) : children;
}

function printableLines(text: string): string {
  return text.replace(/(\r?\n|\t)|[^\t\r\n]+|\r/g, (part, layout) => layout ?? printable(part));
}
