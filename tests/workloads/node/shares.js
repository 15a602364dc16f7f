// `shares.js SECONDS` burns that much CPU time: 60% in heavy, 30% in medium, 10% in light.
"use strict";

function spin(rounds) {
  let total = 0;
  for (let i = 0; i < rounds; i++) total = (total * 5 + i) % 1021; // as slow wherever it is inlined
  return total;
}

function heavy(unit) {
  return spin(6 * unit);
}

function medium(unit) {
  return spin(3 * unit);
}

function light(unit) {
  return spin(unit);
}

function run(seconds) {
  let total = 0;
  const end = process.cpuUsage().user + seconds * 1e6;
  // Rounds of varying length cannot fall into step with the sampling clock.
  for (let round = 0; process.cpuUsage().user < end; round++) {
    const unit = 50000 + ((round * 7919) % 100000);
    total += heavy(unit) + medium(unit) + light(unit);
  }
  return total;
}

function main() {
  run(Number(process.argv[2]));
}

main();
