import { useEffect, useRef, useState } from "preact/hooks";

interface Loaded<Value> {
  value?: Value;
  error?: string;
  reload(): void;
}

/** Loads now, whenever `keys` change, and if `every` is given, that many milliseconds after each answer. */
export function useLoaded<Value>(load: () => Promise<Value>, keys: unknown[], every?: number): Loaded<Value> {
  const [state, setState] = useState<Omit<Loaded<Value>, "reload">>({});
  const [round, setRound] = useState(0);
  const latest = useRef(load);
  latest.current = load;
  useEffect(() => {
    let current = true;
    let timer: number | undefined;
    const go = async (): Promise<void> => {
      const next = await latest.current().then(
        (value) => ({ value, error: undefined }),
        ({ message }) => ({ error: message }),
      );
      if (!current) return;
      setState((before) => ({ ...before, ...next }));
      if (every !== undefined) timer = window.setTimeout(go, every);
    };
    void go();
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [...keys, round, every]);
  return { ...state, reload: () => setRound((before) => before + 1) };
}

/** Tracks work that a click starts: whether it is in progress, and why it failed. */
export function useAttempt(): { busy: boolean; error?: string; attempt(work: () => Promise<unknown>): Promise<void> } {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const attempt = async (work: () => Promise<unknown>): Promise<void> => {
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: (error as Error).message });
    }
  };
  return { ...state, attempt };
}
