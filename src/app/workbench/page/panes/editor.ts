import { javascript } from "@codemirror/lang-javascript";
import { json } from "@codemirror/lang-json";
import { syntaxHighlighting } from "@codemirror/language";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { minimalSetup } from "codemirror";

interface EditorSetup {
  path: string;
  text: string;
  onChange(text: string): void;
  onSave(): void;
}

/** It has no pop-ups, which Escape would close, since that key is Stop. Tab leaves it. */
export function openEditor(
  parent: HTMLElement,
  { path, text, onChange, onSave }: EditorSetup,
): { showLine(line: number): void; destroy(): void } {
  const lineBreak = text.includes("\r\n") ? "\r\n" : "\n";
  const save = (): boolean => {
    onSave();
    return true;
  };
  const editor = new EditorView({
    parent,
    doc: text,
    extensions: [
      keymap.of([{ key: "Mod-s", run: save }]),
      syntaxHighlighting(classHighlighter),
      minimalSetup,
      lineNumbers(),
      highlightActiveLine(),
      /\.[cm]?[jt]s$/i.test(path) ? javascript({ typescript: true }) : /\.json$/i.test(path) ? json() : [],
      EditorView.contentAttributes.of({ "aria-label": path, tabindex: "0" }),
      EditorView.updateListener.of(
        ({ docChanged, state: { doc } }) => docChanged && onChange(doc.sliceString(0, doc.length, lineBreak)),
      ),
    ],
  });
  return {
    showLine(line) {
      const { from } = editor.state.doc.line(Math.min(line, editor.state.doc.lines));
      editor.dispatch({ selection: { anchor: from }, effects: EditorView.scrollIntoView(from, { y: "center" }) });
    },
    destroy: () => editor.destroy(),
  };
}
