import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import type { ViewerFrame, ViewerScene } from "../../../../sim/worker/viewer-feed.ts";
import { ask } from "../connection.ts";
import { useLoaded } from "../hooks.ts";
import { Playback } from "./playback.ts";

const POLL_INTERVAL_MS = 60;

/** Follows one subject for the life of a component. */
export function useWatch(subject: string): {
  viewerScene?: ViewerScene;
  viewerFrame?: ViewerFrame;
  path?: Vec3[];
  error?: string;
} {
  const [viewerFrame, setViewerFrame] = useState<ViewerFrame>();
  const playback = useMemo(() => new Playback(setViewerFrame), []);
  const known = useRef<{ viewerScene?: ViewerScene; cursor?: number }>({});
  useEffect(() => () => playback.stop(), []);
  const load = async (): Promise<{ viewerScene?: ViewerScene; path?: Vec3[] }> => {
    const { key, viewerFrames, cursor, path } = await ask("watch", { subject, cursor: known.current.cursor });
    const viewerScene =
      key === known.current.viewerScene?.key ? known.current.viewerScene : await ask("viewerScene", { subject });
    known.current = { viewerScene, cursor };
    playback.add(viewerFrames);
    return { viewerScene, path };
  };
  const { value, error } = useLoaded(load, [], POLL_INTERVAL_MS);
  // Poses from before the world was rebuilt would be applied to the wrong bodies.
  const fits = viewerFrame?.poses.length === 7 * (value?.viewerScene?.moving.length ?? -1);
  return { ...value, viewerFrame: fits ? viewerFrame : undefined, error };
}
