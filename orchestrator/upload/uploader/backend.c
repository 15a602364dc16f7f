#include "orchestrator/upload/uploader/backend.h"

#include <jansson.h>

#include "orchestrator/upload/settings.h"

struct verdict backend_read_json(const struct http_reply *reply)
{
    json_auto_t *root = json_loadb(reply->body, reply->size, 0, nullptr);
    const json_t *detail = json_object_get(root, "detail");
    const json_t *message = json_object_get(detail ? detail : root, "message");
    return (struct verdict){.message = copy_setting(json_string_value(message))};
}

bool backend_is_passing_fault(long status)
{
    return status == 408 || status == 429 || status / 100 == 5;
}
