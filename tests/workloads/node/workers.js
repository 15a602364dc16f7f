// `workers.js SECONDS`: the main thread and two workers each spin in a function of their own.
"use strict";

const { Worker, isMainThread, workerData } = require("worker_threads");

function spin(seconds) {
  let total = 0;
  const end = process.cpuUsage().user + seconds * 1e6;
  while (process.cpuUsage().user < end)
    for (let i = 0; i < 200000; i++) total = (total + (i % 7)) & 0xffff;
  return total;
}

const jobs = {
  inMain: (seconds) => spin(seconds) + 1,
  inFirst: (seconds) => spin(seconds) + 2,
  inSecond: (seconds) => spin(seconds) + 3,
};

if (isMainThread) {
  const seconds = Number(process.argv[2]);
  let online = 0;
  for (const job of ["inFirst", "inSecond"])
    new Worker(__filename, { workerData: { job, seconds } }).on("online", () => {
      if (++online === 2) jobs.inMain(seconds);
    });
} else {
  jobs[workerData.job](workerData.seconds);
}
