// See sums.c.
"use strict";

const lines = require("readline").createInterface({ input: process.stdin });
lines.on("line", (line) => {
  const [number, steps] = line.split(" ").map(Number);
  const source = `
    function inner_${number}(steps) {
      let total = 0;
      for (let i = 0; i < steps; i++) total = (total + i * ${number}) % 1000003;
      return total;
    }
    return function outer_${number}(steps) {
      return inner_${number}(steps);
    };`;
  console.log(String(new Function(source)()(steps)));
});
