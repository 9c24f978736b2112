// Writes a zip whose bytes depend on the files' names and contents alone. It holds one piece of one file at a time.
import { closeSync, openSync, writeSync } from 'node:fs';
import { constants, crc32, deflateRawSync } from 'node:zlib';
import type { Member } from './folder';
import { PIECE, PartDigests, changed, pieces } from './parts';
import type { Piece } from './parts';
import { centralHeader, endRecords, localHeader, tableRow } from './records';
import type { Entry } from './records';

const SAMPLE = 64 * 1024;

interface Written {
  readonly entry: Entry;
  /** Only a file of several parts has one. */
  readonly table?: Buffer;
}

class Output {
  public length = 0;

  constructor(private readonly file: number) {}

  public append(bytes: Buffer): void {
    this.writeAt(this.length, bytes);
    this.length += bytes.length;
  }

  public writeAt(position: number, bytes: Buffer): void {
    for (let done = 0; done < bytes.length; ) {
      done += writeSync(this.file, bytes, done, bytes.length - done, position + done);
    }
  }
}

export function writePackage(members: Member[], path: string): void {
  if (typeof crc32 !== 'function') {
    throw new Error(`it needs Node.js 20.15, or 22.2 or later, and this is ${process.version}`);
  }
  const file = openSync(path, 'w');
  try {
    const out = new Output(file);
    const written = members.map((member) => writeEntry(out, member));
    const tableStarts = written.map(({ table }) => {
      const start = out.length;
      out.append(table ?? Buffer.alloc(0));
      return start;
    });
    const directory = out.length;
    written.forEach(({ entry, table }, index) => out.append(centralHeader(entry, table && directory - tableStarts[index])));
    out.append(endRecords(written.length, directory, out.length));
  } finally {
    closeSync(file);
  }
}

function writeEntry(out: Output, { name, path, size, sha256: expected }: Member): Written {
  const known = { name, size, sha256: expected, offset: out.length };
  // The header is written last, when its values are known. They do not change its length.
  out.length += localHeader({ ...known, isDeflated: false, compressedSize: 0, crc32: 0, md5: Buffer.alloc(16) }).length;
  const start = out.length;

  const [md5, sha256] = [new PartDigests('md5', size), new PartDigests('sha256', size)];
  const rows: Buffer[] = [];
  let [wholeCrc, partCrc] = [0, 0];
  let isDeflated: boolean | undefined;
  for (const piece of pieces(path, size)) {
    isDeflated ??= mayShrink(piece.bytes);
    out.append(isDeflated ? deflate(piece) : piece.bytes);
    md5.update(piece);
    sha256.update(piece);
    [wholeCrc, partCrc] = [crc32(piece.bytes, wholeCrc), crc32(piece.bytes, partCrc)];
    if (piece.endsPart) {
      rows.push(tableRow(out.length - start, { crc32: partCrc, md5: md5.parts[rows.length], sha256: sha256.parts[rows.length] }));
      partCrc = 0;
    }
  }
  // The asset's hash was made from the first reading, and must never name other contents.
  if (!sha256.whole().equals(expected)) {
    throw changed(path);
  }

  const entry = { ...known, isDeflated: isDeflated === true, compressedSize: out.length - start, crc32: wholeCrc, md5: md5.whole() };
  out.writeAt(entry.offset, localHeader(entry));
  return { entry, table: size > PIECE ? Buffer.concat(rows) : undefined };
}

/** Each piece is compressed on its own, so the handler can start to inflate at any part. */
function deflate({ bytes, endsFile }: Piece): Buffer {
  return deflateRawSync(bytes, { finishFlush: endsFile ? constants.Z_FINISH : constants.Z_FULL_FLUSH });
}

/** Judges a file by its start, so that images and videos are not deflated for nothing. */
function mayShrink(first: Buffer): boolean {
  return first.length < SAMPLE ? first.length > 0 : deflateRawSync(first.subarray(0, SAMPLE), { level: 2 }).length < SAMPLE * 0.98;
}
