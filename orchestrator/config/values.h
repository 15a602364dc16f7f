/* Each of these stores a value in `field` and returns NULL, or says what it should have been. */
#pragma once

typedef const char *value_parser(const char *text, void *field);

value_parser parse_text;       /* const char * */
value_parser parse_texts;      /* struct text_list */
value_parser parse_path;       /* const char *, absolute */
value_parser parse_url;        /* const char *, HTTP or HTTPS */
value_parser parse_https_url;  /* const char * */
value_parser parse_address;    /* const char *, ADDRESS:PORT */
value_parser parse_label;      /* struct text_list, of NAME=VALUE */
value_parser parse_runtimes;   /* const char * */
value_parser parse_sampler;    /* const char * */
value_parser parse_switch;     /* bool */
value_parser parse_auto;       /* bool */
value_parser parse_log_format; /* bool: JSON */
value_parser parse_profiling;  /* enum profiling */
value_parser parse_time;       /* u64 nanoseconds */
value_parser parse_interval;   /* the same, from a second to a day */
value_parser parse_window;     /* the same, from a second to ten minutes */
value_parser parse_moment;     /* u64 nanoseconds since the Unix epoch */
value_parser parse_count;      /* u32, from 1 */
value_parser parse_size;       /* u64 bytes */
value_parser parse_frequency;  /* u32 */
value_parser parse_percentage; /* u32 */
value_parser parse_pids;       /* struct number_list */
