/* The two formats that hold the whole profile: gzipped pprof, bare or inside the viewer's page. */
#include "orchestrator/outputs/formats.h"

#include <resolv.h>

#include "orchestrator/profile/gzip.h"
#include "orchestrator/profile/pprof.h"

#define PROFILE_PLACE "@PROFILE@"

static const char viewer_page[] = {
#embed "../../build/generated/page.html" suffix(, 0)
};

static struct buffer stored_form(const struct profile *profile)
{
    struct buffer bytes = {};
    pprof_encode(profile, PPROF_COUNT_AND_TIME, &bytes);
    gzip_buffer(&bytes);
    return bytes;
}

void pprof_write(const struct profile *profile, FILE *stream)
{
    CLEANUP(buffer_done) struct buffer bytes = stored_form(profile);
    (void)fwrite(bytes.items, 1, bytes.count, stream);
}

void page_write(const struct profile *profile, FILE *stream)
{
    CLEANUP(buffer_done) struct buffer bytes = stored_form(profile);
    size_t size = (bytes.count + 2) / 3 * 4 + 1;
    AUTO_FREE char *base64 = allocate(size);
    (void)b64_ntop(bytes.items, bytes.count, base64, size);

    const char *place = strstr(viewer_page, PROFILE_PLACE);
    (void)fwrite(viewer_page, 1, (size_t)(place - viewer_page), stream);
    (void)fputs(base64, stream);
    (void)fputs(place + strlen(PROFILE_PLACE), stream);
}
