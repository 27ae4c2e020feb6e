// An XA Xid on the wire, and as the text that Waybill keeps: `<format id>:<global id>:<branch>`, the last two in hex.

import { malformed } from "./java-input.ts";

const PART_BYTES = 64;
const GLOBAL_AT = 8;
const BRANCH_AT = GLOBAL_AT + PART_BYTES;
const XID_BYTES = BRANCH_AT + PART_BYTES;
const XID = /^(0|-?[1-9]\d{0,9}):((?:[0-9a-f]{2}){0,64}):((?:[0-9a-f]{2}){0,64})$/;

export function readXid(body: Buffer): string {
  if (body.length < XID_BYTES) throw malformed("an Xid is too short");
  const [global, branch] = [body.readUInt16BE(4), body.readUInt16BE(6)];
  if (global > PART_BYTES || branch > PART_BYTES) throw malformed("a part of an Xid is too long");
  const hex = (at: number, size: number): string => body.toString("hex", at, at + size);
  return `${body.readInt32BE(0)}:${hex(GLOBAL_AT, global)}:${hex(BRANCH_AT, branch)}`;
}

/** Undefined for an id that a client of another protocol chose. */
export function xidBytes(xid: string): Buffer | undefined {
  const [, format, global = "", branch = ""] = XID.exec(xid) ?? [];
  if (format === undefined || Number(format) !== (Number(format) | 0)) return undefined;
  const body = Buffer.alloc(XID_BYTES);
  body.writeInt32BE(Number(format));
  body.writeUInt16BE(body.write(global, GLOBAL_AT, "hex"), 4);
  body.writeUInt16BE(body.write(branch, BRANCH_AT, "hex"), 6);
  return body;
}
