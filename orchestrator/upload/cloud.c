#include "orchestrator/upload/cloud.h"

#include <fcntl.h>

#include "orchestrator/upload/disk.h"
#include "orchestrator/upload/settings.h"

#define DMI_FOLDER "/sys/class/dmi/id/"
#define DMI_BYTES_MAX 128
#define FACT_BYTES_MAX 128
/* About 4 minutes in all. A service that is blocked on purpose is then left alone. */
#define TRIES_MAX 10

static const char *cloud_named_by_firmware(void)
{
    static const struct {
        const char *cloud, *file, *mark;
    } signs[] = {
        {"aws", DMI_FOLDER "sys_vendor", "Amazon EC2"},
        {"aws", DMI_FOLDER "bios_version", ".amazon"}, /* on Xen */
        {"gcp", DMI_FOLDER "product_name", "Google Compute Engine"},
        /* The vendor and product are those of any Hyper-V guest. */
        {"azure", DMI_FOLDER "chassis_asset_tag", "7783-7084-3265-9085-8269-3286-77"},
    };
    for (size_t i = 0; i < LENGTH(signs); i++) {
        AUTO_FREE char *text = disk_read(AT_FDCWD, signs[i].file, DMI_BYTES_MAX);
        if (text && strstr(text, signs[i].mark))
            return signs[i].cloud;
    }
    return nullptr;
}

static bool is_plain_word(const char *text)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
    return text && *text && strlen(text) <= FACT_BYTES_MAX && !text[strspn(text, allowed)];
}

static void tell(struct cloud *cloud, const struct report *report)
{
    static const char *const names[REPORT_RESULTS_MAX] = {"region", "instance_type", "lifecycle"};
    struct label facts[1 + REPORT_RESULTS_MAX] = {{"cloud", cloud->name}};
    size_t count = cloud->name != nullptr;
    for (size_t i = 0; i < REPORT_RESULTS_MAX; i++)
        if (is_plain_word(report->results[i]))
            facts[count++] = (struct label){names[i], report->results[i]};
    cloud->listener->on_cloud_facts(cloud->listener, facts, count);
}

static void ask(struct lane *lane)
{
    struct cloud *cloud = CONTAINER_OF(lane, struct cloud, lane);
    struct task task = {
        .numbers.kind = TASK_ASK_CLOUD,
        .server.url = cloud->address,
        .detail = cloud->name,
    };
    if (cloud->name)
        lane_run(lane, &task, NO_SUBJECT);
    if (lane->failures == 0)
        tell(cloud, &(struct report){});
}

static void on_report(struct lane *lane, const struct report *report)
{
    if (report->kind != REPORT_FINAL)
        return;
    lane_log(lane, "cannot read the cloud's metadata", report->problem);
    if (report->problem && lane->failures + 1 < TRIES_MAX) {
        /* The uploader may have nothing else to stay for. */
        connection_close(&lane->connection);
        lane_back_off(lane, 0);
        return;
    }
    lane_stop(lane);
    tell(CONTAINER_OF(lane, struct cloud, lane), report);
}

int cloud_init(struct cloud *cloud, struct delivery_listener *listener)
{
    static const struct lane_hooks hooks = {.on_time = ask, .on_report = on_report};
    cloud->listener = listener;
    return lane_init(&cloud->lane, &hooks);
}

void cloud_done(struct cloud *cloud)
{
    lane_done(&cloud->lane);
    free(cloud->address);
}

void cloud_configure(struct cloud *cloud, const struct delivery_settings *settings)
{
    const char *name = settings->cloud_metadata ? cloud_named_by_firmware() : nullptr;
    if (same_setting(name, cloud->name) &&
        (!name || same_setting(settings->metadata_address, cloud->address)))
        return;
    cloud->name = name;
    free(cloud->address);
    cloud->address = copy_setting(settings->metadata_address);
    lane_stop(&cloud->lane);
    lane_wait(&cloud->lane, 0);
}
