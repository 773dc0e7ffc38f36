import { ArmatureError } from "../../platform/errors.ts";
import { type Address, HEAP_START, type Kernel, newKernel } from "./kernel.ts";

const PAGE_BYTES = 65536;
const ALIGNMENT_BYTES = 64;
/** The kernel reads and writes whole vectors, so up to this far past the end of an array. */
const OVERRUN_BYTES = 16;
/** Addresses must stay positive as 32-bit integers. */
const MAX_HEAP_BYTES = 2 ** 31;
/** Unused memory above the last block is given back only when there is more than this. */
const MAX_UNUSED_BYTES = 16 * 2 ** 20;

export function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple;
}

function growTo(kernel: Kernel, bytes: number): void {
  const missing = bytes - kernel.memory.buffer.byteLength;
  if (missing > 0) kernel.memory.grow(Math.ceil(missing / PAGE_BYTES));
}

/** The kernel and the blocks of its memory. Allocating detaches every view of that memory. */
class Heap {
  #kernel = newKernel();
  /** In order of address. */
  readonly #blocks: { start: Address; end: Address }[] = [];

  /** Do not keep it: `trim` and `move` replace it. */
  get kernel(): Kernel {
    return this.#kernel;
  }

  get buffer(): ArrayBuffer {
    return this.#kernel.memory.buffer;
  }

  get #top(): Address {
    return this.#blocks.at(-1)?.end ?? HEAP_START;
  }

  /** The block is not cleared. */
  allocate(bytes: number): Address {
    const size = roundUp(bytes + OVERRUN_BYTES, ALIGNMENT_BYTES);
    let start = roundUp(HEAP_START, ALIGNMENT_BYTES);
    let index = 0;
    for (const block of this.#blocks) {
      if (block.start - start >= size) break;
      start = block.end;
      index++;
    }
    if (start + size > MAX_HEAP_BYTES) {
      throw new ArmatureError(
        "limit",
        "The renderer's 2 GiB are full. Close some worlds, or ask for a smaller picture.",
      );
    }
    growTo(this.#kernel, start + size);
    this.#blocks.splice(index, 0, { start, end: start + size });
    return start;
  }

  free(address: Address): void {
    const index = this.#blocks.findIndex((block) => block.start === address);
    if (index < 0) throw new Error(`No block starts at ${address}.`);
    this.#blocks.splice(index, 1);
  }

  write(address: Address, array: ArrayBufferView): void {
    new Uint8Array(this.buffer).set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength), address);
  }

  copy(from: Address, to: Address, bytes: number): void {
    new Uint8Array(this.buffer).copyWithin(to, from, from + bytes);
  }

  /** Gives back the memory above the last block, if there is much of it. */
  trim(): void {
    if (this.buffer.byteLength - this.#top > MAX_UNUSED_BYTES) this.move();
  }

  /**
   * WebAssembly memory cannot shrink, so this moves the blocks to the same addresses in a new kernel. The old one
   * stays intact for as long as anything refers to it.
   */
  move(): void {
    const old = this.buffer;
    const kernel = newKernel();
    growTo(kernel, this.#top);
    this.#kernel = kernel;
    for (const { start, end } of this.#blocks) this.write(start, new Uint8Array(old, start, end - start));
  }
}

export const heap = new Heap();

/** Blocks that are freed together. */
export class Arena {
  readonly #addresses: Address[] = [];

  allocate(bytes: number): Address {
    const address = heap.allocate(bytes);
    this.#addresses.push(address);
    return address;
  }

  store(array: ArrayBufferView): Address {
    const address = this.allocate(array.byteLength);
    heap.write(address, array);
    return address;
  }

  free(): void {
    for (const address of this.#addresses.splice(0)) heap.free(address);
  }
}
