/** Relates the intervals of two runs: by date if both have a start, and otherwise by the time since they began. */

type Clock = { dt: number; start: string | null };

/** Another run's interval `n` falls at `offset + n * stretch` of this one's. */
export interface Match {
  offset: number;
  stretch: number;
}

/** Of an interval: times that are closer are the same. */
export const SLACK = 1e-6;

export function matchClocks(mine: Clock, other: Clock): Match {
  const starts = [mine.start, other.start];
  // A start with no zone is only a reading of a clock, so then the other's is taken as one too.
  const ZONE = /(Z|[+-]\d\d:\d\d(:\d\d)?)$/;
  const areZoned = starts.every((start) => start && ZONE.test(start));
  const [myMs, itsMs] = starts.map((start) => Date.parse(areZoned ? `${start}` : `${start?.replace(ZONE, "")}Z`));
  return { offset: mine.start && other.start ? (itsMs - myMs) / 1000 / mine.dt : 0, stretch: other.dt / mine.dt };
}

export const toMine = ({ offset, stretch }: Match, its: number): number => offset + its * stretch;

export const toTheirs = ({ offset, stretch }: Match, mine: number): number => (mine - offset) / stretch;
