import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { callTool } from "../connection.ts";
import { useAttempt, useLoaded } from "../hooks.ts";
import { ConfirmButton, Empty, ErrorText, ListDetail, type PaneProps } from "../widgets.tsx";
import type { openEditor } from "./editor.ts";

interface Text {
  content: string;
  /** Of the file that this text was made from. */
  version: string;
}

/** Unsaved edits, by path. They survive switching to another pane. */
const drafts = new Map<string, Text>();

export function hasUnsavedWork(): boolean {
  return drafts.size > 0;
}

addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());

function File({ path, line }: { path: string; line?: number }): VNode {
  const {
    value: file,
    error: readError,
    reload,
  } = useLoaded(() => callTool<Text>("read_file", { path, whole: true }), []);
  const { attempt, error } = useAttempt();
  const parent = useRef<HTMLDivElement>(null);
  const version = useRef("");
  const editor = useRef<Promise<ReturnType<typeof openEditor> | null>>(undefined);
  const save = (): Promise<void> =>
    attempt(async () => {
      const draft = drafts.get(path);
      if (!draft) return;
      version.current = (await callTool<Text>("write_file", { path, ...draft })).version;
      const latest = drafts.get(path);
      if (latest === draft) drafts.delete(path);
      else if (latest) latest.version = version.current;
    });
  useEffect(() => {
    if (!file) return undefined;
    const start = drafts.get(path) ?? file;
    version.current = start.version;
    const onChange = (content: string): void => void drafts.set(path, { content, version: version.current });
    const opened = import("./editor.ts").then(
      ({ openEditor }) =>
        parent.current && openEditor(parent.current, { path, text: start.content, onChange, onSave: save }),
    );
    editor.current = opened;
    return () => void opened.then((own) => own?.destroy());
  }, [file]);
  // A separate effect, so that jumping to a line does not reopen the editor with the text from before a save.
  useEffect(() => void (line && editor.current?.then((own) => own?.showLine(line))), [file, line]);

  return (
    <div class="fill">
      <div class="row">
        <h2 class="grow">{path}</h2>
        <span role="status" class="muted">
          {drafts.has(path) ? "Not saved" : file && "Saved"}
        </span>
        <ConfirmButton label="Reload" question="Lose your changes?" act={() => [drafts.delete(path), reload()]} />
        <button type="button" class="primary" onClick={save}>
          Save
        </button>
      </div>
      <ErrorText>{error ?? readError}</ErrorText>
      <div ref={parent} class="editor" />
    </div>
  );
}

export function Files({ view: { subject, line }, go }: PaneProps): VNode {
  const [query, setQuery] = useState("");
  const { attempt, error: createError } = useAttempt();
  const list = (): Promise<{ files: { path: string }[]; more?: boolean }> =>
    callTool("list_files", { query, limit: 200 });
  const { value, error, reload } = useLoaded(list, [query]);
  const choose = (path: string): void => go({ pane: "files", subject: path });
  const create = (): Promise<void> =>
    attempt(async () => [
      await callTool("write_file", { path: query, content: "", version: null }),
      choose(query),
      reload(),
    ]);
  const items = (value?.files ?? []).map(({ path }) => ({
    id: path,
    title: path,
    detail: drafts.has(path) && "Not saved",
  }));
  const above = (
    <>
      <input
        type="search"
        aria-label="Find or name a file"
        placeholder="Find or name a file"
        value={query}
        onInput={(event) => setQuery(event.currentTarget.value)}
      />
      {query && !items.length && (
        <button type="button" onClick={create}>
          Create it
        </button>
      )}
      <ErrorText>{error ?? createError}</ErrorText>
      {value?.more && <small class="muted">Type to see the rest.</small>}
    </>
  );
  return (
    <ListDetail label="Files" above={above} items={items} chosen={subject} choose={choose}>
      {subject ? <File key={subject} path={subject} line={line} /> : <Empty title="Choose a file" />}
    </ListDetail>
  );
}
