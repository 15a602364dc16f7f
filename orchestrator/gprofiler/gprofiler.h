#pragma once

#define GPROFILER_NAME "gprofiler"
#define GPROFILER_SUMMARY "Run the agent under gProfiler's flags and file formats."

/* Runs the agent under gProfiler's flags, and returns the exit status. `argv[0]` is any name. */
int command_gprofiler(int argc, char **argv);
