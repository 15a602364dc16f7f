#include "orchestrator/config/table.h"

#define FIELD(name) offsetof(struct settings, name)
#define ALL_COMMANDS (~0U)

// clang-format off
const struct option_row option_rows[] = {
    {"config", 'c', "FILE", parse_text, FIELD(config), FOR_AGENT, OPTION_NO_KEY, NULL,
     "the config file (" DEFAULT_CONFIG_FILE ", if there is one)"},
    {"duration", 'd', "SECONDS", parse_time, FIELD(duration), FOR_RECORD, 0, NULL,
     "how long to sample (10; a command: until it ends)"},
    {"frequency", 'f', "HZ", parse_frequency, FIELD(frequency), FOR_RECORD, 0, "99",
     "samples a second on each CPU"},
    {"frequency", 'f', "HZ", parse_frequency, FIELD(frequency), FOR_AGENT, OPTION_REMOTE, "19",
     "samples a second on each CPU"},
    {"window", 0, "SECONDS", parse_window, FIELD(delivery.window), FOR_AGENT, OPTION_REMOTE, "15",
     "the length of each profile"},
    {"pid", 'p', "PID,...", parse_pids, FIELD(pids), FOR_RECORD | FOR_AGENT, OPTION_NO_KEY, NULL,
     "only these processes and their later children"},
    {"cgroup", 0, "PATH", parse_text, FIELD(cgroup), FOR_RECORD | FOR_AGENT, 0, NULL,
     "only this cgroup, v1 or v2, and those below it"},
    {"sampler", 0, "auto|bpf|perf|ptrace", parse_sampler, FIELD(sampler), FOR_RECORD | FOR_AGENT, 0,
     "auto", "how to take samples; auto is the best that works"},
    {"output", 'o', "FILE", parse_texts, FIELD(outputs), FOR_RECORD, OPTION_REPEATS, NULL,
     ".html, .pb.gz or .folded; repeatable (stackweave.html)"},
    {"upload", 0, "URL", parse_text, FIELD(upload), FOR_RECORD, OPTION_URL, NULL,
     "also push the profile to this Pyroscope server"},

    {"profile", 0, "on|off|opt-in", parse_profiling, FIELD(profiling), FOR_AGENT,
     OPTION_REMOTE | OPTION_NO_VARIABLE, "on",
     "for the processes that no rule decides"},
    {"rollout", 0, "PERCENT", parse_percentage, FIELD(rollout), FOR_AGENT, OPTION_REMOTE, "100",
     "the share of hosts that sample, picked by host name"},
    {"host-name", 0, "NAME", parse_text, FIELD(host_name), FOR_AGENT, 0, NULL,
     "for rules, the rollout and uploads (the kernel's)"},
    {"label", 0, "NAME=VALUE", parse_label, FIELD(labels), FOR_AGENT, OPTION_REPEATS, NULL,
     "a label of this host; repeatable"},
    {"state-dir", 0, "FOLDER", parse_text, FIELD(delivery.state_folder), FOR_AGENT, 0,
     "/var/lib/stackweave", "for the history and the upload queue"},
    {"history-size", 0, "SIZE", parse_size, FIELD(delivery.history_bytes), FOR_AGENT, 0, "512M",
     "the most that the history may hold"},
    {"history-age", 0, "TIME", parse_time, FIELD(delivery.history_age), FOR_AGENT, 0, "7d",
     "how long the history keeps a window"},
    {"queue-size", 0, "SIZE", parse_size, FIELD(delivery.queue_bytes), FOR_AGENT, 0, "128M",
     "the most that may wait for each destination"},
    {"upload-threads", 0, NULL, parse_switch, FIELD(delivery.upload_threads), FOR_AGENT, 0, "off",
     "keep thread names in uploads"},
    {"upload-pids", 0, NULL, parse_switch, FIELD(delivery.upload_pids), FOR_AGENT, 0, "off",
     "keep PIDs in uploads"},
    {"cloud-metadata", 0, "auto|off", parse_auto, FIELD(delivery.cloud_metadata), FOR_AGENT, 0,
     "auto", "ask the cloud, if any, for region and instance type"},
    {"metadata-address", 0, "ADDRESS:PORT", parse_address, FIELD(delivery.metadata_address),
     FOR_AGENT, 0, NULL, "ask here rather than at the cloud's own address"},
    {"config-url", 0, "URL", parse_https_url, FIELD(delivery.config_url), FOR_AGENT, OPTION_URL,
     NULL, "also take sampling settings and rules from here"},
    {"config-token-file", 0, "FILE", parse_path, FIELD(delivery.config_token_file), FOR_AGENT, 0,
     NULL, "a bearer token for the config URL"},
    {"config-ca-file", 0, "FILE", parse_path, FIELD(delivery.config_ca_file), FOR_AGENT, 0, NULL,
     "the CA certificates to trust for the config URL"},
    {"config-interval", 0, "TIME", parse_interval, FIELD(delivery.config_interval), FOR_AGENT, 0,
     "60", "how often to ask the config URL"},
    {"listen", 0, "ADDRESS:PORT", parse_address, FIELD(delivery.listen), FOR_AGENT, 0, NULL,
     "serve /metrics and /healthz here"},
    {"log-format", 0, "text|json", parse_log_format, FIELD(json_logs), FOR_AGENT, 0, "text",
     "the form of log lines"},

    {"verbose", 'v', NULL, parse_switch, FIELD(verbose), ALL_COMMANDS, 0, NULL, "log more"},
    {"help", 'h', NULL, parse_switch, FIELD(help), ALL_COMMANDS,
     OPTION_NO_KEY | OPTION_NO_VARIABLE, NULL, "show this help"},
    {0},
};

#define KEY(type, key, parser, member, key_traits) \
    {.name = (key), .parse = (parser), .field = offsetof(struct type, member), \
     .commands = FOR_AGENT, .traits = (key_traits)}

const struct option_row rule_rows[] = {
    KEY(rule, "match-host", parse_text, match_host, 0),
    KEY(rule, "match-host-label", parse_text, match_host_label, 0),
    KEY(rule, "match-region", parse_text, match_region, 0),
    KEY(rule, "match-namespace", parse_text, match_namespace, 0),
    KEY(rule, "match-pod", parse_text, match_pod, 0),
    KEY(rule, "match-container", parse_text, match_container, 0),
    KEY(rule, "match-unit", parse_text, match_unit, 0),
    KEY(rule, "match-executable", parse_text, match_executable, 0),
    KEY(rule, "match-runtime", parse_runtimes, match_runtime, 0),
    KEY(rule, "profile", parse_profiling, profiling, 0),
    KEY(rule, "service", parse_text, service, 0),
    KEY(rule, "label", parse_label, labels, OPTION_REPEATS),
    {0},
};

const struct option_row destination_rows[] = {
    KEY(destination_settings, "format", parse_text, format, 0),
    KEY(destination_settings, "url", parse_text, url, OPTION_URL),
    KEY(destination_settings, "token-file", parse_path, token_file, 0),
    KEY(destination_settings, "user", parse_text, user, 0),
    KEY(destination_settings, "password-file", parse_path, password_file, 0),
    KEY(destination_settings, "tenant", parse_text, tenant, 0),
    KEY(destination_settings, "service", parse_text, service, 0),
    KEY(destination_settings, "ca-file", parse_path, ca_file, 0),
    KEY(destination_settings, "certificate-file", parse_path, certificate_file, 0),
    KEY(destination_settings, "key-file", parse_path, key_file, 0),
    KEY(destination_settings, "proxy", parse_text, proxy, OPTION_URL),
    {0},
};
// clang-format on

_Static_assert(LENGTH(option_rows) <= OPTIONS_MAX, "each option needs a place for its source");
