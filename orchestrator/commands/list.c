#include "orchestrator/commands/commands.h"

const struct command commands[] = {
    {"record", FOR_RECORD, command_record, "[-- COMMAND...]",
     "Take one profile of the whole host, some processes, a cgroup or a command."},
    {"agent", FOR_AGENT, command_agent, "", "Profile all the time, keep a history and upload it."},
    {"config", FOR_AGENT, command_config, "check FILE | show",
     "Check a config file, or show the settings that the agent would have."},
    {"view", FOR_VIEW, command_view, "INPUT...",
     "Merge and convert profiles, or show an agent's history."},
    {"diff", FOR_DIFF, command_diff, "BEFORE AFTER",
     "Compare each function's share of two profiles."},
    {"top", FOR_TOP, command_top, "", "Show the hottest functions, live."},
    {"doctor", FOR_DOCTOR, command_doctor, "",
     "Say what works on this host or process, what does not, and the fix."},
    {},
};
