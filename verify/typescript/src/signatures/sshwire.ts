// The encoding of RFC 4251, section 5.
import { type Bytes, concat } from "../encodings/bytes.js";

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** Reads fields in turn. Past the end they come short, and `complete` is then false for good. */
export class Reader {
  #at = 0;

  constructor(private readonly bytes: Bytes) {}

  /** Whether the fields read so far are exactly what there is. */
  get complete(): boolean {
    return this.#at === this.bytes.length;
  }

  take(length: number): Bytes {
    return this.bytes.subarray(this.#at, (this.#at += length));
  }

  uint32(): number {
    return this.take(4).reduce((sum, byte) => sum * 256 + byte, 0);
  }

  string(): Bytes {
    return this.take(this.uint32());
  }

  text(): string {
    return decoder.decode(this.string());
  }
}

export function sshString(bytes: Uint8Array): Bytes {
  const length = new Uint8Array(4);
  new DataView(length.buffer).setUint32(0, bytes.length);
  return concat(length, bytes);
}
