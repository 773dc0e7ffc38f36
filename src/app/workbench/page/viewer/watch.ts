import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import type { ViewerFrame, ViewerScene } from "../../../../sim/worker/viewer-feed.ts";
import { ask } from "../connection.ts";
import { useLoaded } from "../hooks.ts";
import { Playback } from "./playback.ts";

const POLL_INTERVAL_MS = 60;

/** Follows one subject for the life of a component. */
export function useWatch(subject: string): { look?: ViewerScene; moment?: ViewerFrame; path?: Vec3[]; error?: string } {
  const [moment, setMoment] = useState<ViewerFrame>();
  const playback = useMemo(() => new Playback(setMoment), []);
  const known = useRef<{ look?: ViewerScene; cursor?: number }>({});
  useEffect(() => () => playback.stop(), []);
  const load = async (): Promise<{ look?: ViewerScene; path?: Vec3[] }> => {
    const { key, moments, cursor, path } = await ask("watch", { subject, cursor: known.current.cursor });
    const look = key === known.current.look?.key ? known.current.look : await ask("look", { subject });
    known.current = { look, cursor };
    playback.add(moments);
    return { look, path };
  };
  const { value, error } = useLoaded(load, [], POLL_INTERVAL_MS);
  // Poses from before the world was rebuilt would be applied to the wrong bodies.
  const fits = moment?.poses.length === 7 * (value?.look?.moving.length ?? -1);
  return { ...value, moment: fits ? moment : undefined, error };
}
