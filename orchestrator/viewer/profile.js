// Reads the stored form into columns. The field numbers are those of pprof.proto.
import { fileName, isRuntime, packageOf } from "./classify.js";
import { Kind, WAITS } from "./kinds.js";
import { Fields } from "./protobuf.js";

/**
 * What bars and the table add up: a function, or a process or a wait that stands in a stack as one.
 * @typedef {object} Routine
 * @property {number} index
 * @property {number} hash of what tells it from others, so the same in every profile
 * @property {string} name
 * @property {number} kind
 * @property {string} package
 * @property {number} rank of its package among those of its kind, hottest first
 * @property {boolean} runtime
 */

/**
 * @typedef {object} Frame
 * @property {string} module
 * @property {string} file
 * @property {number} line
 * @property {number} tier
 * @property {string} note
 * @property {boolean} inlined
 */

/**
 * @typedef {object} Owner what samples have in common besides their stacks
 * @property {Map<string, string>} labels
 * @property {boolean} before whether it is of the first profile of a comparison
 * @property {{start: number, end: number} | null} window in milliseconds since the Unix epoch
 */

/**
 * @typedef {object} Stacks
 * @property {Uint32Array} frames each sample's, innermost first, then its wait and its process
 * @property {Uint32Array} starts where each sample is in `frames`, and then their end
 */

/** @typedef {ReturnType<typeof readMessage>} Profile */
/** @typedef {Record<number, number | undefined>} Row */

const WINDOW_LABEL = "stackweave.window";
const SIDE_LABEL = "stackweave.side";
const UNNAMED = /^\[(unknown\]|.*\+0x[\da-f]+\]$)/;
const UNNAMED_NOTE =
  "no symbol covers this code; install the binary's debug package, or do not strip it";

/** @param {string} text */
function hashOfText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

class FrameTable {
  /** @param {boolean} byFile whether functions of one name are told apart by script or binary */
  constructor(byFile) {
    this.byFile = byFile;
    /** @type {Frame[]} */
    this.frames = [];
    /** @type {number[]} */
    this.routineOf = [];
    /** @type {Map<string, Routine>} */
    this.routines = new Map();
    /** @type {Map<string, number>} */
    this.processes = new Map();
  }

  /** @param {import("./classify.js").Origin} origin */
  routine(origin) {
    const { name, kind } = origin;
    // With its folder, since many a script is called __init__.py or index.js.
    const script = kind > Kind.JAVA ? origin.file.split("/").slice(-2).join("/") : "";
    const home = kind === Kind.NATIVE ? fileName(origin.module) : script;
    const key = `${kind === Kind.GO ? Kind.NATIVE : kind} ${name} ${this.byFile ? home : ""}`;
    let routine = this.routines.get(key);
    if (!routine) {
      routine = {
        index: this.routines.size,
        hash: hashOfText(key),
        name,
        kind,
        package: packageOf(origin),
        rank: 0,
        runtime: true,
      };
      this.routines.set(key, routine);
    }
    routine.runtime &&= isRuntime(origin);
    return routine;
  }

  /**
   * @param {Routine} routine
   * @param {Frame} frame
   */
  add(routine, frame) {
    this.routineOf.push(routine.index);
    return this.frames.push(frame) - 1;
  }

  /** @param {string} name */
  process(name) {
    const blank = { module: "", file: "", line: 0, tier: 0, note: "", inlined: false };
    const frame =
      this.processes.get(name) ??
      this.add(this.routine({ ...blank, name, kind: Kind.PROCESS }), blank);
    this.processes.set(name, frame);
    return frame;
  }
}

/**
 * Adds every location's frames, innermost first, and returns where each location's start.
 * @param {Fields[]} locations
 * @param {Row[]} functions
 * @param {string[]} texts
 * @param {FrameTable} table
 */
function readLocations(locations, functions, texts, table) {
  const inGo = new Set(
    functions.filter((row) => texts[row[4] ?? 0].endsWith(".go")).map((row) => row[101]),
  );
  const origins = functions.map(({ 2: name = 0, 4: path = 0, 100: stored = 0, 101: module }) => {
    const file = texts[path];
    const isGo = stored === Kind.NATIVE && inGo.has(module) && /\.(go|s)$|^<autogen/.test(file);
    const isWait = stored === Kind.MARKER && texts[name].startsWith("[wait: ");
    const kind = isGo ? Kind.GO : isWait ? Kind.WAIT : stored;
    const origin = { name: texts[name], kind, module: texts[module ?? 0], file };
    const note = stored > Kind.MARKER && UNNAMED.test(origin.name) ? UNNAMED_NOTE : "";
    return { routine: table.routine(origin), module: origin.module, file, note };
  });
  const firsts = new Uint32Array(locations.length + 1);
  locations.forEach((location, index) => {
    const lines = [];
    while (location.next()) if (location.tag === 4) lines.push(location.inner().values());
    lines.forEach(({ 1: id = 0, 2: line = 0, 100: tier = 0, 101: why = 0, 103: cut }, at) => {
      const { routine, module, file, note } = origins[id - 1];
      const inlined = at + 1 < lines.length || Boolean(cut);
      table.add(routine, { module, file, line, tier, note: texts[why] || note, inlined });
    });
    firsts[index + 1] = table.frames.length;
  });
  return firsts;
}

/**
 * @param {Fields} fields a sample's, from its first label on
 * @param {string[]} texts
 * @returns {Owner}
 */
function readOwner(fields, texts) {
  const labels = new Map();
  let wait = "";
  while (fields.next()) {
    if (fields.tag === 100 && fields.value) wait = WAITS[Math.min(fields.value, WAITS.length - 1)];
    if (fields.tag !== 3) continue;
    const { 1: key = 0, 2: text = 0, 3: number = 0 } = fields.inner().values();
    labels.set(texts[key], texts[text] || String(number));
  }
  labels.set("wait", wait);
  const program = labels.get("process");
  if (program && !labels.has("service")) labels.set("service", program);
  const [start, duration] = (labels.get(WINDOW_LABEL) ?? "").split("+").map(Number);
  const window = duration > 0 && start >= 0 ? { start, end: start + duration } : null;
  return { labels, window, before: labels.get(SIDE_LABEL) === "before" };
}

/**
 * Reads each distinct run of labels once: samples with the same bytes there share an owner.
 * @param {Uint8Array} bytes
 * @param {number[]} spans each sample's start and end
 * @param {string[]} texts
 */
function readOwners(bytes, spans, texts) {
  /** @type {Owner[]} */
  const owners = [];
  /** @type {Map<number, number>} */
  const known = new Map();
  const ownerOf = new Uint32Array(spans.length / 2);
  const fields = new Fields(bytes);
  for (let sample = 0; sample < ownerOf.length; sample++) {
    fields.at = spans[2 * sample];
    fields.end = spans[2 * sample + 1];
    let rest = fields.at;
    while (fields.next() && fields.tag < 3) rest = fields.at;
    const hash = wideHash(bytes, rest, fields.end);
    let owner = known.get(hash);
    if (owner === undefined) {
      fields.at = rest;
      known.set(hash, (owner = owners.push(readOwner(fields, texts)) - 1));
    }
    ownerOf[sample] = owner;
  }
  return { owners, ownerOf };
}

/**
 * 53 bits, which is enough to stand for a run of numbers among millions.
 * @param {Uint8Array | Uint32Array} numbers
 * @param {number} start
 * @param {number} end
 */
function wideHash(numbers, start, end) {
  let low = 1;
  let high = 1;
  for (let at = start; at < end; at++) {
    low = Math.imul(low ^ numbers[at], 0x9e3779b1);
    low ^= low >>> 15;
    high = Math.imul(high + numbers[at], 0x85ebca6b);
    high ^= high >>> 13;
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}

/**
 * @param {Uint8Array} bytes
 * @param {number[]} spans
 * @param {Uint32Array} firsts
 * @param {(sample: number) => number[]} rootsOf the frames that go outside a sample's own
 */
function readStacks(bytes, spans, firsts, rootsOf) {
  const weights = new Float64Array(spans.length / 2);
  const starts = new Uint32Array(weights.length + 1);
  let frames = new Uint32Array(bytes.length);
  let used = 0;
  const makeRoom = () => {
    const larger = new Uint32Array(2 * frames.length);
    larger.set(frames);
    return larger;
  };
  const fields = new Fields(bytes);
  const numbers = new Fields(bytes);
  for (let sample = 0; sample < weights.length; sample++) {
    fields.at = spans[2 * sample];
    fields.end = spans[2 * sample + 1];
    while (fields.next() && fields.tag < 3) {
      numbers.at = fields.at - fields.value;
      numbers.end = fields.at;
      while (fields.tag === 2 && numbers.at < numbers.end) weights[sample] = numbers.varint();
      while (numbers.at < numbers.end) {
        const id = numbers.varint() | 0;
        for (let frame = firsts[id - 1]; frame < firsts[id]; frame++) {
          if (used === frames.length) frames = makeRoom();
          frames[used++] = frame;
        }
      }
    }
    for (const frame of rootsOf(sample)) {
      if (used === frames.length) frames = makeRoom();
      frames[used++] = frame;
    }
    starts[sample + 1] = used;
  }
  return { weights, stacks: { frames: frames.subarray(0, used), starts } };
}

/**
 * Moves each wait's marker from the innermost place to the outermost but for the process, so that
 * the graph splits by kind of wait at once, and Self goes to code.
 * @param {Stacks} stacks
 * @param {(frame: number) => boolean} isWait
 * @param {number} processes 1 if stacks end with one
 */
function raiseWaits({ frames, starts }, isWait, processes) {
  for (let sample = 0; sample + 1 < starts.length; sample++) {
    const marker = frames[starts[sample]];
    if (!isWait(marker)) continue;
    const end = starts[sample + 1] - processes;
    frames.copyWithin(starts[sample], starts[sample] + 1, end)[end - 1] = marker;
  }
}

/**
 * Numbers the samples so that those with the same functions, whatever the lines, are equal.
 * @param {Stacks} stacks
 * @param {Uint32Array} routineOf
 */
function numberStacks({ frames, starts }, routineOf) {
  /** @type {Map<number, number>} */
  const known = new Map();
  const stackOf = new Uint32Array(starts.length - 1);
  let routines = new Uint32Array(0);
  for (let sample = 0; sample < stackOf.length; sample++) {
    const start = starts[sample];
    const depth = starts[sample + 1] - start;
    if (depth > routines.length) routines = new Uint32Array(2 * depth);
    for (let at = 0; at < depth; at++) routines[at] = routineOf[frames[start + at]];
    const hash = wideHash(routines, 0, depth);
    const first = known.get(hash);
    if (first === undefined) known.set(hash, sample);
    stackOf[sample] = first ?? sample;
  }
  return stackOf;
}

/** @param {Uint8Array} bytes */
function readMessage(bytes) {
  const decoder = new TextDecoder();
  /** @type {string[]} */
  const texts = [];
  /** @type {Row[]} */
  const functions = [];
  const spans = [];
  const locations = [];
  /** @type {number[]} */
  const comments = [];
  /** @type {Row} */
  const header = {};
  for (const message = new Fields(bytes); message.next();) {
    if (message.tag === 2) spans.push(message.at - message.value, message.at);
    else if (message.tag === 4) locations.push(message.inner());
    else if (message.tag === 5) functions.push(message.inner().values());
    else if (message.tag === 6) texts.push(decoder.decode(message.content()));
    else if (message.tag === 13) comments.push(...message.inner().numbers());
    else header[message.tag] = message.value;
  }

  const { owners, ownerOf } = readOwners(bytes, spans, texts);
  const comparison = owners.some((owner) => owner.labels.has(SIDE_LABEL));
  // Files move between releases, and one side may name none.
  const table = new FrameTable(!comparison);
  const firsts = readLocations(locations, functions, texts, table);
  const named = owners.some((owner) => owner.labels.has("process"));
  const roots = owners.map(({ labels }) =>
    named ? [table.process(labels.get("process") ?? "[unknown]")] : [],
  );
  const { weights, stacks } = readStacks(bytes, spans, firsts, (sample) => roots[ownerOf[sample]]);
  const routineOf = Uint32Array.from(table.routineOf);
  const routines = [...table.routines.values()];
  const waiting = owners.some(({ labels }) => labels.get("wait"));
  if (waiting)
    raiseWaits(stacks, (frame) => routines[routineOf[frame]].kind === Kind.WAIT, Number(named));
  const facts = comments.map((text) => texts[text].split(/=(.*)/s));
  return {
    frames: table.frames,
    routines,
    routineOf,
    owners,
    ownerOf,
    stacks,
    stackOf: numberStacks(stacks, routineOf),
    /** In nanoseconds, as the other times are. */
    weights,
    comparison,
    waiting,
    facts: new Map(facts.map(([name, value]) => [name, value ?? ""])),
    start: header[9] ?? 0,
    /** 0 if the input held only counts. */
    duration: header[10] ?? 0,
    period: header[12] ?? 1,
  };
}

/** @param {string} base64 of gzipped pprof */
export async function readProfile(base64) {
  const binary = atob(base64);
  const gzipped = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) gzipped[i] = binary.charCodeAt(i);
  const stream = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  return readMessage(new Uint8Array(await new Response(stream).arrayBuffer()));
}
