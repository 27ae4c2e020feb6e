// Puts the simulation's frame-by-frame clients on real sockets, for what no stock client will do.

import type { Socket } from "node:net";
import { message } from "../../../simulation/messages.ts";
import { OpenMqPeer } from "../../../simulation/openmq-peer.ts";
import { loginBytes, type ScriptedLink, ScriptedPeer } from "../../../simulation/scripted-peer.ts";
import { until } from "../../../support/until.ts";
import { bodyOf } from "./audit.ts";
import type { Scene } from "./scene.ts";

const endpointOn = (socket: Socket) => ({ receive: (bytes: Buffer) => socket.write(Buffer.from(bytes)) });

/** `speak` may stand between it and the socket. */
export function scriptedAmqp(scene: Scene, open = {}, speak?: (socket: Socket, bytes: Buffer) => void): ScriptedPeer {
  const [peer, socket] = [new ScriptedPeer(), scene.socket("amqp")];
  peer.endpoint = speak ? { receive: (bytes) => speak(socket, Buffer.from(bytes)) } : endpointOn(socket);
  let unread = Buffer.alloc(0);
  socket.on("close", () => peer.end());
  socket.on("data", (bytes) => {
    for (unread = Buffer.concat([unread, bytes]); unread.length >= 8; ) {
      const size = unread.toString("latin1", 0, 4) === "AMQP" ? 8 : unread.readUInt32BE();
      if (size > unread.length) return;
      peer.write(unread.subarray(0, size));
      unread = unread.subarray(size);
    }
  });
  peer.sendBytes(loginBytes(scene.broker.user, scene.broker.password));
  peer.send({ kind: "open", containerId: "scripted", ...open });
  return peer;
}

/** Gives their ids, once each has been accepted. */
export async function scriptedSends({ audit }: Scene, sender: ScriptedLink, stream: string, count: number) {
  await until(() => sender.frames.some(({ kind }) => kind === "flow"));
  const ids = Array.from({ length: count }, () => audit.issue(stream, 20));
  const sent = ids.map((id) => sender.send(message(bodyOf(id, 20), { fields: { messageId: id } })));
  await until(() => sent.every(({ answers }) => answers[0]?.kind === "accepted"));
  for (const id of ids) audit.confirmed(id);
  return ids;
}

/** It has yet to log in. */
export function scriptedOpenMq(scene: Scene, service = "jms"): Promise<OpenMqPeer> {
  const accept = (peer: OpenMqPeer) => {
    const socket = scene.socket(service);
    socket.on("data", (bytes) => peer.write(bytes)).on("close", () => peer.end());
    return endpointOn(socket);
  };
  return OpenMqPeer.dial({ serve: () => ({ accept }), clock: Date, until, run() {} });
}
