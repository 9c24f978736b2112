// How the handler cuts a file into the parts of an upload, and the digests that S3 then keeps.
import { createHash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';

/** The smallest size of a part. Every other is a multiple, so a file is read in pieces of this size. */
export const PIECE = 8 * 1024 * 1024;

const MOST_PARTS = 10_000;

export interface Piece {
  /** The bytes are valid only until the next piece is read. */
  readonly bytes: Buffer;
  readonly endsPart: boolean;
  readonly endsFile: boolean;
}

export function partSize(size: number): number {
  let part = PIECE;
  while (part * MOST_PARTS < size) {
    part *= 2;
  }
  return part;
}

/** Reads a file that should have `size` bytes. An empty file is one empty piece. */
export function* pieces(path: string, size: number): Generator<Piece> {
  // The spare byte shows a file that has grown.
  const buffer = Buffer.allocUnsafe(Math.min(size, PIECE) + 1);
  const file = openSync(path, 'r');
  try {
    let offset = 0;
    do {
      const length = Math.min(size - offset, PIECE);
      const endsFile = offset + length === size;
      if (fill(file, buffer.subarray(0, endsFile ? length + 1 : length)) !== length) {
        throw changed(path);
      }
      offset += length;
      yield { bytes: buffer.subarray(0, length), endsPart: endsFile || offset % partSize(size) === 0, endsFile };
    } while (offset < size);
  } finally {
    closeSync(file);
  }
}

export function changed(path: string): Error {
  return new Error(`${path} changed while it was being read; let the build finish first`);
}

function fill(file: number, buffer: Buffer): number {
  let filled = 0;
  for (let count = -1; count !== 0 && filled < buffer.length; filled += count) {
    count = readSync(file, buffer, filled, buffer.length - filled, null);
  }
  return filled;
}

/** The digests of a file's parts, and of the whole. */
export class PartDigests {
  public readonly parts: Buffer[] = [];
  private hash;

  constructor(private readonly algorithm: 'md5' | 'sha256', private readonly size: number) {
    this.hash = createHash(algorithm);
  }

  public update({ bytes, endsPart, endsFile }: Piece): void {
    this.hash.update(bytes);
    if (endsPart) {
      this.parts.push(this.hash.digest());
    }
    if (endsPart && !endsFile) {
      this.hash = createHash(this.algorithm);
    }
  }

  /** For a file that is uploaded in parts, even in one, it is the digest of the parts' digests. */
  public whole(): Buffer {
    return this.size < PIECE ? this.parts[0] : createHash(this.algorithm).update(Buffer.concat(this.parts)).digest();
  }
}
