import { Tokenization } from 'aws-cdk-lib';
import type { Duration } from 'aws-cdk-lib';

const UNITS = [
  { label: 'days', letter: 'd', millis: 86_400_000, amount: (duration: Duration) => duration.toDays() },
  { label: 'hours', letter: 'h', millis: 3_600_000, amount: (duration: Duration) => duration.toHours() },
  { label: 'minutes', letter: 'm', millis: 60_000, amount: (duration: Duration) => duration.toMinutes() },
  { label: 'seconds', letter: 's', millis: 1000, amount: (duration: Duration) => duration.toSeconds() },
];

/** The handler's spelling, such as `90s` or `7d`. There is none for a fraction of a second. */
export function durationText(duration: Duration): string | undefined {
  if (duration.isUnresolved()) {
    // A token cannot be converted, so it keeps its unit.
    const unit = UNITS.find(({ label }) => label === duration.unitLabel());
    return unit && Tokenization.stringifyNumber(unit.amount(duration)) + unit.letter;
  }
  const total = Math.round(duration.toMilliseconds({ integral: false }));
  const unit = UNITS.find(({ millis }) => total % millis === 0);
  return unit && `${total / unit.millis}${unit.letter}`;
}
