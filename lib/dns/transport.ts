import { connect } from 'node:net';
import { withDeadline } from '../deadline.ts';
import { Failure, messageOf } from '../failure.ts';
import { SECOND } from '../time.ts';

const TIMEOUT = 10 * SECOND;

/**
 * Sends one message to `host[:port]` and gives the reply. It uses TCP, which every server must offer (RFC 7766),
 * so there is no truncation or retransmission to handle.
 */
export function exchangeDns(server: string, message: Buffer, signal: AbortSignal): Promise<Buffer> {
  const unreachable = (why: string): Failure => new Failure('DnsUnreachable', `DNS server ${server}: ${why}`);
  const { hostname, port } = new URL(`dns://${server}`);

  return withDeadline(
    TIMEOUT,
    () => unreachable(`no answer within ${TIMEOUT / SECOND} s`),
    signal,
    async (deadline) => {
      const socket = connect({ host: hostname.replace(/^\[|]$/g, ''), port: Number(port || 53), signal: deadline });
      socket.write(Buffer.concat([uint16(message.length), message]));
      let received = Buffer.alloc(0);
      try {
        for await (const chunk of socket as AsyncIterable<Buffer>) {
          received = Buffer.concat([received, chunk]);
          const end = received.length < 2 ? Infinity : 2 + received.readUInt16BE();
          if (received.length >= end) return received.subarray(2, end);
        }
      } catch (error) {
        deadline.throwIfAborted();
        throw unreachable(messageOf(error));
      }
      throw unreachable('it closed the connection without answering');
    },
  );
}

export function uint16(value: number): Buffer {
  return Buffer.from([value >> 8, value & 0xff]);
}
