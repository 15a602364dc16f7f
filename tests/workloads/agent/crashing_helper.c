/* Linked into a helper, makes it crash on each walk of a program that is not position-independent.
 */
#include "runtimes/helper/requests.h"

int __real_handle_walk(struct request_context *context);

int __wrap_handle_walk(struct request_context *context)
{
    if (context->target.ranges[0].start < 1UL << 32)
        abort();
    return __real_handle_walk(context);
}
