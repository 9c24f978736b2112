// @ts-check
// Prints the path of the binary in the platform package that npm chose for this machine.
'use strict';

/** @type {{ version: string, optionalDependencies: Record<string, string> }} */
const { version, optionalDependencies } = require('../package.json');
const name = `bucket-deployer-${process.platform}-${process.arch}`;

/** @returns {string | undefined} */
function problem() {
  if (!(name in optionalDependencies)) {
    const built = Object.keys(optionalDependencies).join(', ');
    return `There is no ${name}, only ${built}. Build the command line with cargo`;
  }
  try {
    const found = require(`${name}/package.json`).version;
    return found === version ? undefined : `${name} is at ${found}, not ${version}. Install bucket-deployer again`;
  } catch {
    return `${name} is not installed. Install it too, and without --omit=optional. On Linux it needs glibc`;
  }
}

const message = problem();
if (message) {
  console.error(`error: ${message}`);
  process.exitCode = 1;
} else {
  console.log(require.resolve(`${name}/bin/bucket-deployer`));
}
