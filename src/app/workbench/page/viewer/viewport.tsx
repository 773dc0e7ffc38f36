import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import type { ViewerFrame, ViewerScene } from "../../../../sim/worker/viewer-feed.ts";
import { ErrorText } from "../widgets.tsx";
import type { Viewer } from "./viewer.ts";

interface ViewportProps {
  label: string;
  viewerScene?: ViewerScene;
  viewerFrame?: ViewerFrame;
  path?: Vec3[];
  target?: Vec3;
  onTarget?: Viewer["onTarget"];
  children?: ComponentChildren;
}

/** A 3D view, with its cameras and the tool's place. */
export function Viewport({ label, viewerScene, viewerFrame, path, target, onTarget, children }: ViewportProps): VNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [viewer, setViewer] = useState<Viewer>();
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    const made = import("./viewer.ts").then(({ Viewer }) => (canvas.current ? new Viewer(canvas.current) : undefined));
    made.then(setViewer, ({ message }) => setProblem(`This browser cannot draw in 3D. ${message}`));
    return () =>
      void made.then(
        (own) => own?.dispose(),
        () => {},
      );
  }, []);
  useEffect(() => viewerScene && viewer?.setViewerScene(viewerScene), [viewer, viewerScene]);
  useEffect(() => viewerFrame && viewer?.setViewerFrame(viewerFrame), [viewer, viewerScene, viewerFrame]);
  useEffect(() => viewer?.setPath(path), [viewer, JSON.stringify(path)]);
  useEffect(() => viewer?.setTarget(target), [viewer, target?.join()]);
  if (viewer) viewer.onTarget = onTarget;
  const tool = viewerFrame?.tools[0]?.position;

  return (
    <div class="stage">
      <canvas
        ref={canvas}
        tabIndex={0}
        role="img"
        aria-label={`${label}. Drag, or hold Shift with the arrow keys, to orbit.`}
      />
      <div class="cameras">
        {viewerScene?.cameras.map(({ id }) => (
          <button key={id} type="button" onClick={() => viewer?.useCamera(id)}>
            {id}
          </button>
        ))}
      </div>
      <div class="readout">
        <ErrorText>{problem}</ErrorText>
        {tool && <span data-tool>Tool at {tool.map((metres) => (+metres.toFixed(3) + 0).toFixed(3)).join(", ")}</span>}
        {path && path.length > 1 && <span class="legend">Rehearsed path</span>}
        {children}
      </div>
    </div>
  );
}
