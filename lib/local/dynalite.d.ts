declare module 'dynalite' {
  import type { Server } from 'node:http';

  /** Keeps its data in memory unless it is given a path. */
  export default function dynalite(options: { path?: string; createTableMs: number }): Server;
}
