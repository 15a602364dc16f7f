/* An addon whose work(callback) calls back, and then burns about as much CPU time itself. */
#include <stddef.h>
#include <stdlib.h>

/* Node-API is the same in every version, so these few lines spare us each one's headers. */
typedef void *callback(void *env, void *info);
int napi_create_function(void *env, const char *name, size_t size, callback *, void *, void **ret);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self, void **);
int napi_call_function(void *env, void *self, void *function, size_t count, void **, void **ret);

/* A longer callback was preempted. */
#define TICKS_MAX 5000000

/* The length varies, so that rounds cannot fall into step with the sampling clock. */
__attribute__((noipa)) static void addon_burn(unsigned long ticks)
{
    ticks = ticks < TICKS_MAX ? ticks : TICKS_MAX;
    unsigned long end = __builtin_ia32_rdtsc() + ticks / 2 + (unsigned long)rand() % (ticks + 1);
    while (__builtin_ia32_rdtsc() < end)
        continue;
}

static void *addon_work(void *env, void *info)
{
    size_t count = 1;
    void *function, *self, *result = NULL;
    unsigned long start = __builtin_ia32_rdtsc();
    if (napi_get_cb_info(env, info, &count, &function, &self, NULL) == 0)
        (void)napi_call_function(env, self, function, 0, NULL, &result);
    addon_burn(__builtin_ia32_rdtsc() - start);
    return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
    void *function;
    if (napi_create_function(env, "work", 4, addon_work, NULL, &function) == 0)
        (void)napi_set_named_property(env, exports, "work", function);
    return exports;
}
