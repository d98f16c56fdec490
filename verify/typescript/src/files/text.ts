import { startsWith, utf8 } from "../encodings/bytes.js";

const byteOrderMark = utf8("\uFEFF");

export function withoutByteOrderMark(bytes: Uint8Array): Uint8Array {
  return startsWith(bytes, byteOrderMark) ? bytes.subarray(byteOrderMark.length) : bytes;
}

/** Returns a text file as UTF-8 with no byte-order mark. Windows PowerShell, for one, saves UTF-16. */
export function asUtf8(file: Uint8Array): Uint8Array {
  if (file[0] === 0xff && file[1] === 0xfe) return utf8(new TextDecoder("utf-16le").decode(file));
  if (file[0] === 0xfe && file[1] === 0xff) return utf8(new TextDecoder("utf-16be").decode(file));
  return withoutByteOrderMark(file);
}
