// Sleeps in its event loop and waits for a lock in contend(). Prints the seconds that each took.
const { Worker, isMainThread, workerData } = require("worker_threads");

function contend(flags) {
    Atomics.wait(flags, 0, 0);
}

async function timed(work) {
    const start = process.hrtime.bigint();
    await work();
    console.log(Number(process.hrtime.bigint() - start) / 1e9);
}

async function main() {
    await timed(async () => {
        for (let i = 0; i < 60; i++) {
            await new Promise((resolve) => setTimeout(resolve, 25));
        }
    });
    const flags = new Int32Array(new SharedArrayBuffer(8));
    new Worker(__filename, { workerData: flags }).unref();
    await timed(() => contend(flags));
}

if (isMainThread) {
    main();
} else {
    Atomics.wait(workerData, 1, 0, 500);
    Atomics.store(workerData, 0, 1);
    Atomics.notify(workerData, 0);
}
