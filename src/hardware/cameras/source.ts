// A camera's source is a URL, a webcam or a video file. A URL may hold a password, so no message repeats one.

export function isHttpUrl(source: string): boolean {
  return /^https?:\/\//i.test(source);
}

export function isRtspUrl(source: string): boolean {
  return /^rtsps?:\/\//i.test(source);
}

export function isVideoFile(source: string): boolean {
  return !source.includes("://") && /\.\w{2,4}$/.test(source);
}
