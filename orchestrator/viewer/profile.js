// Reads the stored form. The field numbers are those of pprof.proto.
import { PROCESS } from "./kinds.js";
import { Fields } from "./protobuf.js";

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {number} kind
 * @property {number} group equal for the frames that share a bar: the same name and kind
 * @property {string} module
 * @property {string} file
 * @property {number} line
 * @property {number} tier
 * @property {string} note
 * @property {boolean} inlined
 */

/**
 * @typedef {object} Profile
 * @property {Frame[]} frames
 * @property {Uint32Array} stacks frame indexes: each sample's process, then outermost to innermost
 * @property {number[]} starts where each sample is in `stacks`, and then their end
 * @property {number[]} weights in nanoseconds, as the other times are
 * @property {number} start
 * @property {number} duration
 * @property {number} period
 */

/** The frames of a profile, each with its group. */
class FrameTable {
  constructor() {
    /** @type {Frame[]} */
    this.frames = [];
    /** @type {Map<string, number>} */
    this.groups = new Map();
  }

  /** @param {Partial<Frame> & {name: string, kind: number}} facts */
  add(facts) {
    const key = `${facts.kind} ${facts.name}`;
    const group = this.groups.get(key) ?? this.groups.size;
    this.groups.set(key, group);
    const unknown = { module: "", file: "", line: 0, tier: 0, note: "", inlined: false };
    return this.frames.push({ ...unknown, ...facts, group }) - 1;
  }
}

/**
 * Returns the location's frames, innermost first.
 * @param {Fields} location
 * @param {Record<number, number | undefined>[]} functions
 * @param {string[]} texts
 * @param {FrameTable} table
 */
function readLocation(location, functions, texts, table) {
  const lines = [];
  while (location.next()) if (location.tag === 4) lines.push(location.inner().values());
  return lines.map(({ 1: id = 0, 2: line = 0, 100: tier = 0, 101: note = 0, 103: cut }, index) => {
    const { 2: name = 0, 4: file = 0, 100: kind = 0, 101: module = 0 } = functions[id - 1];
    return table.add({
      name: texts[name],
      kind,
      module: texts[module],
      file: texts[file],
      line,
      tier,
      note: texts[note],
      inlined: index + 1 < lines.length || Boolean(cut),
    });
  });
}

/**
 * Returns the text of the label if it is the process's, else undefined.
 * @param {Fields} label
 * @param {string[]} texts
 */
function processName(label, texts) {
  label.next();
  return texts[label.value] === "process" && label.next() ? texts[label.value] : undefined;
}

/**
 * @param {Fields[]} samples
 * @param {number[][]} locations
 * @param {string[]} texts
 * @param {FrameTable} table
 */
function readSamples(samples, locations, texts, table) {
  /** @type {Map<string, number>} */
  const processes = new Map();
  const starts = [0];
  const weights = [];
  /** @type {number[]} */
  const stack = [];
  let stacks = new Uint32Array(1024);
  let used = 0;
  for (const sample of samples) {
    let name = "[unknown]";
    let weight = 0;
    let depth = 0;
    while (sample.next()) {
      const field = sample.tag <= 3 ? sample.inner() : sample;
      if (sample.tag === 1) {
        while (field.at < field.end) {
          for (const frame of locations[field.varint() - 1]) stack[depth++] = frame;
        }
      } else if (sample.tag === 2) {
        while (field.at < field.end) weight = field.varint();
      } else if (sample.tag === 3) {
        name = processName(field, texts) ?? name;
      }
    }
    stack[depth] = processes.get(name) ?? table.add({ name, kind: PROCESS });
    processes.set(name, stack[depth++]);

    if (used + depth > stacks.length) {
      const larger = new Uint32Array(2 * (used + depth));
      larger.set(stacks);
      stacks = larger;
    }
    while (depth > 0) stacks[used++] = stack[--depth];
    starts.push(used);
    weights.push(weight);
  }
  return { stacks, starts, weights };
}

/**
 * @param {string} base64 of gzipped pprof
 * @returns {Promise<Profile>}
 */
export async function readProfile(base64) {
  const binary = atob(base64);
  const gzipped = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) gzipped[i] = binary.charCodeAt(i);
  const stream = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  const message = new Fields(new Uint8Array(await new Response(stream).arrayBuffer()));

  const decoder = new TextDecoder();
  /** @type {string[]} */
  const texts = [];
  /** @type {Record<number, number | undefined>[]} */
  const functions = [];
  const samples = [];
  const locations = [];
  /** @type {Record<number, number | undefined>} */
  const header = {};
  while (message.next()) {
    if (message.tag === 2) samples.push(message.inner());
    else if (message.tag === 4) locations.push(message.inner());
    else if (message.tag === 5) functions.push(message.inner().values());
    else if (message.tag === 6) texts.push(decoder.decode(message.content()));
    else header[message.tag] = message.value;
  }

  const table = new FrameTable();
  const frames = locations.map((location) => readLocation(location, functions, texts, table));
  const { 9: start = 0, 10: duration = 0, 12: period = 1 } = header;
  const columns = readSamples(samples, frames, texts, table);
  return { ...columns, frames: table.frames, start, duration, period };
}
