/* Stands for the source in a build without libmariadb. */
#include "source.h"

static const char lack[] = "this walcap was built without the mysql feature; install "
                           "libmariadb-dev, and build it with -Dmysql=enabled";

enum wc_status
mysql_source_open(const struct settings *settings, struct status *status, struct source **out,
                  struct wc_error *err)
{
    (void)settings;
    (void)status;
    (void)out;
    return wc_fail(err, WC_FAILED, "%s", lack);
}

enum wc_status
mysql_view_open(const struct settings *settings, struct copy_view **out, struct wc_error *err)
{
    (void)settings;
    (void)out;
    return wc_fail(err, WC_FAILED, "%s", lack);
}

enum wc_status
mysql_watch_open(const struct settings *settings, struct log_watch **out, struct wc_error *err)
{
    (void)settings;
    (void)out;
    return wc_fail(err, WC_FAILED, "%s", lack);
}

void
mysql_source_check(struct checklist *list, const struct settings *settings)
{
    (void)settings;
    checklist_add(list, "source", CHECK_FAILED, "%s", lack);
}
