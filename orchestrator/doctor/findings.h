/* What doctor finds is a JSON document, of which the text is a view. See docs/doctor.md. */
#pragma once

#include <jansson.h>

#include "native/base/types.h"

/* The best first. */
enum health {
    HEALTH_OK,
    HEALTH_WARNING, /* profiles are poorer than they could be */
    HEALTH_PROBLEM, /* something that was asked for will not work */
    HEALTH_COUNT,
};

/*
 * Appends a finding to `list`, and lends it. The text of one that is not well is "CAUSE; FIX", as
 * in all our messages.
 */
json_t *finding_add(json_t *list, enum health health, const char *name, const char *format, ...)
    PRINTF(4);

/* `text` may be NULL, or hold any bytes. */
void finding_set_text(json_t *finding, const char *key, const char *text);
/* Adds an empty list to a finding or to the document, and lends it. */
json_t *finding_list(json_t *parent, const char *key);

bool findings_have_problems(const json_t *document);
/* Unless `in_full`, libraries are only counted. */
void findings_print(const json_t *document, bool in_full);
