// `cases.js SECONDS CASE...` runs each case for that much CPU time. It must run on Node 10.
"use strict";

const vm = require("vm");

const seconds = Number(process.argv[2]);
let sink = 0;

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function spin(rounds) {
  let total = 0;
  for (let i = 0; i < rounds; i++) total = (total + (i % 7)) & 0xffff;
  return total;
}

class Cart {
  get total() {
    return this.price() + 1; // the getter's call
  }

  price /* price starts */() {
    let total = 0;
    for (let i = 0; i < 50000; i++) {
      total = (total + (i % 7)) & 0xffff; // the loop's body
    }
    return total;
  } // price ends
}

function größe() {
  return вычислить() + 1;
}

function вычислить() {
  return 計算𠮷() + 1;
}

function 計算𠮷() {
  return new Cart().total + 1;
}

function caseNames() {
  return größe() + 1;
}

function apply(callback) {
  return callback() + 1;
}

// Rounds of one length could fall into step with the samples.
function caseAnonymous() {
  const quarter = 10000 + Math.floor(Math.random() * 30000);
  const first = apply(() => spin(3 * quarter) + 1); // three quarters
  return first + apply(() => spin(quarter) + 2); // one quarter
}

function inner(value) {
  return Math.sqrt(Math.sqrt(Math.sqrt(value) + 1) + 1) % 7.5; // inner's work
}

function middle(value) {
  return inner(value + 1); // middle's call
}

function caseInlined() {
  let total = 0.5;
  for (let i = 0; i < 2000; i++) total = middle(total + i); // the outer call
  return total;
}

function compare(a, b) {
  return a - b + spin(2000) * 0;
}

function caseSort() {
  return Array.from("31415926535897932384", Number).sort(compare)[0];
}

const order = {
  toJSON() {
    return spin(50000);
  },
};

function caseJson() {
  return JSON.stringify([order]).length;
}

const text = "abcdefghij".repeat(100);

function casePattern() {
  return /[a-j]+\dx/.test(text) ? 1 : 0;
}

function* numbers() {
  for (;;) yield spin(50000);
}

const generator = numbers();

function caseGenerator() {
  return generator.next().value;
}

class Widget {
  constructor() {
    this.size = spin(50000);
  }
}

function caseConstructor() {
  return new Widget("an argument too many").size;
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : spin(500000);
}

function caseDeep() {
  return descend(900) + 1;
}

function calledBack() {
  return spin(100000) + 1;
}

function caseAddon() {
  return require(process.env.ADDON).work(calledBack) || 0;
}

// Exports run(), which only calls its import.
const wasm = Buffer.from(
  "0061736d01000000010401600000020701016d0166000003020100" +
    "0707010372756e00010a0601040010000b",
  "hex",
);
let instance;

function imported() {
  sink += spin(100000);
}

function caseWasm() {
  instance = instance || new WebAssembly.Instance(new WebAssembly.Module(wasm), { m: { f: imported } });
  return instance.exports.run() || 0;
}

// Each round's functions are garbage in the next, and the collector moves and reuses their places.
let round = 0;

function caseChurn() {
  const n = round++;
  const source = `(function caller_${n}(spin) {
    function work_${n}() { return spin(1500000) + 1; }
    return work_${n}() + 1;
  })`;
  const result = vm.runInThisContext(source, { filename: `round_${n}.js` })(spin);
  // On a busy machine the helper needs a turn on a CPU. Every eighth collection races it even so.
  if (n % 4 === 3 && n % 32 !== 31) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  if (n % 4 === 3) global.gc();
  return result;
}

function repeat(work) {
  for (const end = cpuSeconds() + seconds; cpuSeconds() < end; ) sink += work();
}

const cases = [
  ...[caseNames, caseAnonymous, caseInlined, caseSort, caseJson, casePattern, caseGenerator],
  ...[caseConstructor, caseDeep, caseAddon, caseWasm, caseChurn],
];
for (const name of process.argv.slice(3)) repeat(cases.find((work) => work.name === `case${name}`));
process.exitCode = Number.isNaN(sink) ? 1 : 0;
