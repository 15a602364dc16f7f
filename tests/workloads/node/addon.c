/* An addon whose work(callback) burns CPU time itself, and then calls back. */
#include <stddef.h>

/* Node-API is the same in every version, so these few lines spare us each one's headers. */
typedef void *callback(void *env, void *info);
int napi_create_function(void *env, const char *name, size_t size, callback *, void *, void **ret);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self, void **);
int napi_call_function(void *env, void *self, void *function, size_t count, void **, void **ret);

static volatile unsigned long sink;

__attribute__((noinline)) static void addon_burn(void)
{
    for (int i = 0; i < 20000; i++)
        sink += sink % 7;
}

static void *addon_work(void *env, void *info)
{
    size_t count = 1;
    void *function, *self, *result = NULL;
    addon_burn();
    if (napi_get_cb_info(env, info, &count, &function, &self, NULL) == 0)
        (void)napi_call_function(env, self, function, 0, NULL, &result);
    return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
    void *function;
    if (napi_create_function(env, "work", 4, addon_work, NULL, &function) == 0)
        (void)napi_set_named_property(env, exports, "work", function);
    return exports;
}
