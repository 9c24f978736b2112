// The files that the tests write, and the command line that some of them run.
import { Buffer } from 'node:buffer';
import { createCipheriv } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const MIB = 1 << 20;
export const CLI = resolve(fileURLToPath(new URL('../..', import.meta.url)), process.env.CARGO_TARGET_DIR ?? 'target', 'debug/bucket-deployer');

export const scratch = mkdtempSync(join(tmpdir(), 'construct-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));

/** Writes a folder into the scratch folder and returns its path. */
export function folder(files = {}) {
  const root = mkdtempSync(join(scratch, 'files-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return root;
}

/** Bytes that do not shrink, and are the same in every run. */
export function noise(size) {
  return createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(size));
}

/** Bytes that shrink. The period is no power of two, so no two parts are alike. */
export function prose(size) {
  return Buffer.alloc(size, noise(499).toString('hex'));
}
