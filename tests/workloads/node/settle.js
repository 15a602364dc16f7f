// A Node without a snapshot starts slowly, and its layout is found within as long again.
"use strict";

if (require("worker_threads").isMainThread)
  for (const end = 2.5 * process.uptime(); process.uptime() < end; );
