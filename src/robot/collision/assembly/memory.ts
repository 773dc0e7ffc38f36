const PAGE_BYTES: usize = 65536;

let top: usize = 0;

/** Frees all that the last model took. */
export function freeAll(): void {
  top = (__heap_base + 15) & ~15;
}

/** Zeroed, and aligned for vectors. */
export function allocate(bytes: usize): usize {
  const start = top;
  top += (bytes + 15) & ~15;
  growTo(top);
  memory.fill(start, 0, bytes);
  return start;
}

export function create<T>(): T {
  return changetype<T>(allocate(offsetof<T>()));
}

/** No record: its address is 0, so it tests as false. The compiler cannot follow a list whose links may be null. */
export function none<T>(): T {
  return changetype<T>(0);
}

export function growTo(end: usize): void {
  const pages = i32((end + PAGE_BYTES - 1) / PAGE_BYTES) - memory.size();
  if (pages > 0 && memory.grow(pages) < 0) unreachable();
}

/** Once a model is loaded, all from here on is free for a stack. */
export function heapEnd(): usize {
  return top;
}

/** A list of records whose most is known. */
@unmanaged
export class List<T> {
  length: i32;

  static of<T>(capacity: i32): List<T> {
    return changetype<List<T>>(allocate(4 + 4 * capacity));
  }

  at(index: i32): T {
    return load<T>(changetype<usize>(this) + 4 * index, 4);
  }

  set(index: i32, item: T): void {
    store<T>(changetype<usize>(this) + 4 * index, item, 4);
  }

  push(item: T): void {
    this.set(this.length++, item);
  }
}
