#include "orchestrator/gprofiler/table.h"

#define VALUE "VALUE"
#define SWITCH nullptr

// clang-format off
#define ALREADY(name) {name, SWITCH, nullptr, 0, EFFECT_SAME}
#define IGNORED(name, value, why) {name, value, why, 0, EFFECT_NONE}
#define LACKING(name, value, why) {name, value, why, 0, EFFECT_LACKING}
#define TUNING(name, value) IGNORED(name, value, "it tuned a profiler that gProfiler bundles")
#define ONE_SAMPLER "one sampler walks native code and every runtime, and changes no process"
#define PROFILER(name) IGNORED(name "-mode", VALUE, ONE_SAMPLER), IGNORED("no-" name, SWITCH, ONE_SAMPLER)
#define USED(flag, name, letter, value, help) [flag] = {name, value, help, letter, EFFECT_SAME}

const struct flag_row flag_rows[FLAG_ROWS_MAX] = {
    USED(FLAG_CONFIG, "config", 0, "FILE", "more flags (/etc/gprofiler/config.ini)"),
    USED(FLAG_FREQUENCY, "profiling-frequency", 'f', "HZ", "samples a second on each CPU (11)"),
    USED(FLAG_DURATION, "profiling-duration", 'd', "SECONDS", "the length of a cycle (60)"),
    USED(FLAG_CONTINUOUS, "continuous", 'c', SWITCH, "go on after the first cycle"),
    USED(FLAG_PIDS, "pids", 0, "PID,...", "only these processes and their later children"),
    USED(FLAG_OUTPUT_FOLDER, "output-dir", 'o', "FOLDER", "write each cycle's files here"),
    USED(FLAG_NO_FLAMEGRAPH, "no-flamegraph", 0, SWITCH, "write only the .col file"),
    USED(FLAG_FLAMEGRAPH, "flamegraph", 0, SWITCH, "write the .html file too, as is the default"),
    USED(FLAG_ROTATING, "rotating-output", 0, SWITCH, "keep only the last cycle's files"),
    USED(FLAG_UPLOAD, "upload-results", 'u', SWITCH, "upload to Performance Studio"),
    USED(FLAG_SERVER, "server-host", 0, "URL", "its address; there is no default"),
    USED(FLAG_TOKEN, "token", 0, "TOKEN", "its API key"),
    USED(FLAG_SERVICE, "service-name", 0, "NAME", "the service that this host belongs to"),
    USED(FLAG_UPLOAD_TIMEOUT, "server-upload-timeout", 0, "SECONDS",
         "how long a lone cycle waits for its upload (120)"),
    USED(FLAG_NO_VERIFY, "no-verify", 0, SWITCH, "trust any server's certificate"),
    USED(FLAG_API_VERSION, "profile-api-version", 0, "v1|v2", "v1 starts lines with the process"),
    USED(FLAG_NO_CONTAINER_NAMES, "disable-container-names", 0, SWITCH, "leave that field empty"),
    USED(FLAG_NO_APPLICATION_METADATA, "disable-application-metadata", 0, SWITCH,
         "leave out each line's index"),
    USED(FLAG_NO_APPLICATION_IDS, "disable-application-identifiers", 0, SWITCH,
         "leave out the appid frames"),
    USED(FLAG_NO_METRICS, "disable-metrics-collection", 0, SWITCH, "leave out CPU and memory use"),
    USED(FLAG_NO_METADATA, "disable-metadata-collection", 0, SWITCH, "ask no cloud about this host"),
    USED(FLAG_MODE, "mode", 0, "cpu", "the only mode"),
    USED(FLAG_DOTNET_MODE, "dotnet-mode", 0, "disabled", "the only mode"),
    USED(FLAG_LOG_FILE, "log-file", 0, "FILE", "append logs here rather than to stderr"),
    USED(FLAG_PID_FILE, "pid-file", 0, "FILE", "write our PID here"),
    USED(FLAG_HEARTBEAT_FILE, "heartbeat-file", 0, "FILE", "touch this in each cycle"),
    USED(FLAG_CONTROLLER_PID, "controller-pid", 0, "PID", "end after the cycle in which it ends"),
    USED(FLAG_VERBOSE, "verbose", 'v', SWITCH, "log more"),
    USED(FLAG_VERSION, "version", 0, SWITCH, "show the version"),
    USED(FLAG_HELP, "help", 'h', SWITCH, "show this help"),

    ALREADY("dont-send-logs"), ALREADY("disable-pidns-check"), ALREADY("profile-spawned-processes"),
    ALREADY("no-python-versions"), ALREADY("no-dotnet"),

    PROFILER("perf"), PROFILER("java"), PROFILER("python"), PROFILER("ruby"), PROFILER("php"),
    PROFILER("nodejs"),
    TUNING("alloc-interval", VALUE),
    TUNING("java-async-profiler-args", VALUE), TUNING("java-async-profiler-features", VALUE),
    TUNING("java-async-profiler-mcache", VALUE), TUNING("java-async-profiler-mode", VALUE),
    TUNING("java-async-profiler-no-report-meminfo", SWITCH),
    TUNING("java-async-profiler-safemode", VALUE), TUNING("java-collect-jvm-flags", VALUE),
    TUNING("java-full-hserr", SWITCH), TUNING("java-include-method-modifiers", SWITCH),
    TUNING("java-jattach-timeout", VALUE), TUNING("java-line-numbers", VALUE),
    TUNING("java-no-version-check", SWITCH), TUNING("java-safemode", VALUE),
    TUNING("perf-dwarf-stack-size", VALUE), TUNING("perf-max-cgroups", VALUE),
    TUNING("perf-max-docker-containers", VALUE), TUNING("perf-no-memory-restart", SWITCH),
    TUNING("perf-use-cgroups", SWITCH), TUNING("php-proc-filter", VALUE),
    TUNING("pyperf-user-stacks-pages", VALUE), TUNING("python-pyperf-verbose", SWITCH),
    TUNING("python-pyspy-process", VALUE), TUNING("python-skip-pyperf-profiler-above", VALUE),
    TUNING("max-processes-runtime-profiler", VALUE), TUNING("skip-system-profilers-above", VALUE),
    TUNING("min-duration", VALUE),
    IGNORED("api-server", VALUE, "no logs are sent"),
    IGNORED("glogger-server", VALUE, "no logs are sent"),
    IGNORED("heartbeat-interval", VALUE, "no commands are taken from a server"),
    IGNORED("log-rotate-max-size", VALUE, "logs are limited in rate instead"),
    IGNORED("log-rotate-backup-count", VALUE, "logs are limited in rate instead"),
    IGNORED("diagnostics", SWITCH, "use --verbose"),
    IGNORED("collect-spark-metrics", SWITCH, "nor has it in gProfiler"),
    IGNORED("spark-sample-period", VALUE, "nor has it in gProfiler"),
    IGNORED("databricks-job-name-as-service-name", SWITCH, "nor has it in gProfiler"),

    LACKING("rootless", SWITCH, "sampling needs privileges"),
    LACKING("enable-heartbeat-server", SWITCH, "no commands are taken from a server"),
    LACKING("external-metadata", VALUE, "no application metadata is written"),
    LACKING("app-id-args-filter", VALUE, "no arguments are collected"),
    LACKING("java-collect-spark-app-name-as-appid", SWITCH, "an appid is the service's name"),
    LACKING("java-collect-thread-names", SWITCH, "lines have no thread frame"),
    LACKING("insert-dso-name", SWITCH, "only frames with no symbol show their file"),
    LACKING("perf-event", VALUE, "only CPU time is sampled"),
    LACKING("perf-event-period", VALUE, "only CPU time is sampled"),
    LACKING("hw-events-file", VALUE, "only CPU time is sampled"),
    LACKING("enable-hw-metrics-collection", SWITCH, "no hardware counters are read"),
    LACKING("perfspect-path", VALUE, "no hardware counters are read"),
    LACKING("perfspect-duration", VALUE, "no hardware counters are read"),
    LACKING("curlify-requests", SWITCH, "it would log the token"),
    LACKING("log-usage", SWITCH, "STACKWEAVE_LISTEN serves our own use as metrics"),
    LACKING("dont-disable-core-files", SWITCH, "our memory holds other programs' stacks"),
};
// clang-format on
