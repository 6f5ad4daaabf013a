import { DAY, HOUR, MINUTE, SECOND } from '../lib/time.ts';

export interface Output {
  output: 'text' | 'json';
}

export function print({ output }: Output, value: unknown, text: () => string): void {
  console.log(output === 'json' ? JSON.stringify(value, null, 2) : text());
}

/** Names and messages come from tenants and CAs, and must not be able to steer a terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, '�');
}

export function table(rows: (string | number)[][]): string {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell))));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('   ')
        .trimEnd(),
    )
    .join('\n');
}

const UNITS = [
  ['d', DAY],
  ['h', HOUR],
  ['m', MINUTE],
] as const;

/** `in 59d`, `3m ago`, or a dash for no time at all. */
export function relative(time: string | null | undefined): string {
  if (!time) return '-';
  const distance = Date.parse(time) - Date.now();
  const [name, size] = UNITS.find(([, unit]) => Math.abs(distance) >= 2 * unit) ?? ['s', SECOND];
  const amount = `${Math.round(Math.abs(distance) / size)}${name}`;
  return distance > 0 ? `in ${amount}` : `${amount} ago`;
}
